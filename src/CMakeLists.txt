# Each folder uses only those before it, which the build checks. docs/architecture.md has their jobs.
set(folders base cuda topology memory alloc arena rows containers walk clone image interop)
list(TRANSFORM folders APPEND /*.c OUTPUT_VARIABLE patterns)
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${patterns})
if(UMNEST_HAVE_CUDA)
  list(REMOVE_ITEM sources cuda/none.c)
else()
  list(FILTER sources EXCLUDE REGEX "^cuda/|^memory/(mirrored|changes|written|pinned)")
  list(APPEND sources cuda/none.c)
endif()
if(NOT UMNEST_HAVE_CUDA OR NOT UMNEST_MANAGED)
  list(REMOVE_ITEM sources cuda/managed.c memory/managed.c)
endif()

# The objects do not link the CUDA runtime, so that tests can put the double in its place.
add_library(umnest_objects OBJECT ${sources})
target_include_directories(umnest_objects SYSTEM PRIVATE ${PROJECT_SOURCE_DIR}/third_party)
if(UMNEST_HAVE_CUDA)
  target_include_directories(umnest_objects SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
  set(image ${CMAKE_CURRENT_BINARY_DIR}/changes.fatbin)
  add_custom_command(OUTPUT ${image} DEPENDS cuda/changes.cu VERBATIM COMMAND_EXPAND_LISTS
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -fatbin -arch=all-major -Wno-deprecated-gpu-targets
      $<$<BOOL:${CMAKE_CUDA_HOST_COMPILER}>:-ccbin=${CMAKE_CUDA_HOST_COMPILER}>
      $<$<BOOL:${UMNEST_WERROR}>:-Werror=all-warnings>
      -o ${image} ${CMAKE_CURRENT_SOURCE_DIR}/cuda/changes.cu)
  set_source_files_properties(cuda/launch.c PROPERTIES
    OBJECT_DEPENDS ${image} COMPILE_DEFINITIONS UMNEST_KERNEL_IMAGE="${image}")
endif()

list(JOIN folders , order)
add_custom_target(umnest_folder_order VERBATIM
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DFOLDERS=${order},malloc
    -P ${PROJECT_SOURCE_DIR}/cmake/folder-order.cmake)
add_dependencies(umnest_objects umnest_folder_order)

set(needs PkgConfig::UMNEST_HWLOC PkgConfig::UMNEST_XXHASH Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(umnest_objects PUBLIC ${PROJECT_SOURCE_DIR}/include .)
target_compile_definitions(umnest_objects PRIVATE UMNEST_VERSION="${PROJECT_VERSION}")
target_link_libraries(umnest_objects PUBLIC ${needs})
umnest_strict(umnest_objects)

add_library(umnest $<TARGET_OBJECTS:umnest_objects>)
add_library(umnest::umnest ALIAS umnest)
target_include_directories(umnest PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(umnest PRIVATE ${needs} $<$<BOOL:${UMNEST_HAVE_CUDA}>:CUDA::cudart>)
set_target_properties(umnest PROPERTIES
  LINKER_LANGUAGE C VERSION ${PROJECT_VERSION} SOVERSION ${UMNEST_RELEASE})

add_subdirectory(malloc)
