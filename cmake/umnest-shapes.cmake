# umnest_add_shapes(TARGET HEADER SHAPES [OUTPUT NAME] [FLAGS FLAG...])
#
# Generates a header of shapes for TARGET to include, and again whenever HEADER, something that it
# includes, or SHAPES changes. NAME is tree_shapes.h for tree.shapes unless given. The header is read
# with the target's include folders and definitions, and then the FLAGS.
function(umnest_add_shapes target header shapes)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" OUTPUT FLAGS)
  if(NOT TARGET ${target} OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "Write umnest_add_shapes(TARGET HEADER SHAPES [OUTPUT NAME] [FLAGS FLAG...])")
  endif()
  if(NOT TARGET umnest::shapes)
    message(FATAL_ERROR "umnest_add_shapes needs umnest-shapes, which this umnest lacks. "
      "Install libclang (libclang-dev in Debian), and build umnest with UMNEST_SHAPES on.")
  endif()

  # A header that is not a file here is sought on the include path.
  cmake_path(ABSOLUTE_PATH header NORMALIZE OUTPUT_VARIABLE local_header)
  if(EXISTS "${local_header}")
    set(header "${local_header}")
  endif()
  cmake_path(ABSOLUTE_PATH shapes NORMALIZE)
  if(NOT arg_OUTPUT)
    cmake_path(GET shapes STEM LAST_ONLY stem)
    set(arg_OUTPUT ${stem}_shapes.h)
  endif()
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.shapes")
  get_property(has_configurations GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  if(has_configurations)
    string(APPEND folder "/$<CONFIG>")
  endif()
  set(output "${folder}/${arg_OUTPUT}")

  # Flags can differ by language, so take those of the first one that the project has.
  foreach(candidate CUDA CXX C)
    if(CMAKE_${candidate}_COMPILER_LOADED)
      set(language ${candidate})
    endif()
  endforeach()
  # A build type's NDEBUG is no definition of the target's, and can change a struct too.
  separate_arguments(options UNIX_COMMAND "${CMAKE_${language}_FLAGS}")
  foreach(configuration IN LISTS CMAKE_BUILD_TYPE CMAKE_CONFIGURATION_TYPES)
    string(TOUPPER ${configuration} suffix)
    separate_arguments(more UNIX_COMMAND "${CMAKE_${language}_FLAGS_${suffix}}")
    list(TRANSFORM more REPLACE ".+" "$<$<CONFIG:${configuration}>:\\0>")
    list(APPEND options ${more})
  endforeach()
  list(APPEND options "$<TARGET_PROPERTY:${target},COMPILE_OPTIONS>")
  set(options "$<FILTER:${options},INCLUDE,^-[DUI].>")
  # nvcc finds the toolkit's headers by itself, so the target does not list them.
  foreach(toolkit_folder IN LISTS CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES)
    list(APPEND arg_FLAGS "-idirafter${toolkit_folder}")
  endforeach()
  set(folders "$<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>")
  set(definitions "$<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>")
  file(GENERATE OUTPUT "${output}.flags" CONTENT
"-I$<JOIN:${folders},\n-I>
$<$<NOT:$<STREQUAL:$<JOIN:${definitions},>,>>:-D$<JOIN:${definitions},\n-D>>
$<JOIN:${options},\n>
$<JOIN:${arg_FLAGS},\n>
" CONDITION "$<COMPILE_LANGUAGE:${language}>")

  add_custom_command(OUTPUT "${output}" VERBATIM
    COMMAND umnest::shapes "${header}" "${shapes}" -o "${output}" --depfile "${output}.d"
      -- "@${output}.flags"
    DEPENDS umnest::shapes "${shapes}" "${output}.flags"
    DEPFILE "${output}.d"
    COMMENT "Generating ${arg_OUTPUT}")
  # A target of its own, since TARGET may be defined in another folder.
  string(MAKE_C_IDENTIFIER "${target}_${arg_OUTPUT}" generator)
  add_custom_target(${generator} DEPENDS "${output}")
  add_dependencies(${target} ${generator})
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${folder}>")
endfunction()
