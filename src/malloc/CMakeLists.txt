set(wrapped
  malloc calloc realloc reallocarray free free_sized free_aligned_sized malloc_usable_size
  aligned_alloc posix_memalign memalign valloc pvalloc
  strdup __strdup strndup __strndup wcsdup realpath
  asprintf __asprintf __asprintf_chk vasprintf __vasprintf_chk getline getdelim __getdelim)
list(TRANSFORM wrapped PREPEND --wrap= OUTPUT_VARIABLE flags)
# These pull in both objects, for the libraries that follow this one in a link.
list(APPEND flags --undefined=__wrap_malloc --undefined=__wrap_strdup)
list(JOIN flags , joined)

add_library(umnest_malloc STATIC allocations.c text.c)
add_library(umnest::malloc ALIAS umnest_malloc)
target_link_libraries(umnest_malloc PUBLIC umnest::umnest)
target_link_options(umnest_malloc INTERFACE LINKER:${joined})
# GNU ld counts a shared library's call of malloc as one of the wrapper, and fails if that is hidden.
set_target_properties(umnest_malloc PROPERTIES
  C_VISIBILITY_PRESET default EXPORT_NAME malloc UMNEST_LINKER_FLAGS "${flags}")
umnest_strict(umnest_malloc)

# For the benchmark, which calls the wrappers by name, so that its peers' malloc is not wrapped.
add_library(umnest_malloc_by_name OBJECT EXCLUDE_FROM_ALL allocations.c)
target_compile_definitions(umnest_malloc_by_name PRIVATE UMI_REAL_PREFIX="")
target_link_libraries(umnest_malloc_by_name PUBLIC umnest::umnest)
umnest_strict(umnest_malloc_by_name)

# See own.c.
get_target_property(core_type umnest TYPE)
if(core_type STREQUAL "STATIC_LIBRARY")
  set(renames malloc calloc getdelim)
  list(TRANSFORM renames REPLACE "(.+)" "$<$<COMPILE_LANGUAGE:C>:\\1=umi_own_\\1>")
  target_sources(umnest_objects PRIVATE own.c)
  target_compile_definitions(umnest_objects PRIVATE ${renames})
  if(UMNEST_KERNELS)
    cmake_language(EVAL CODE "cmake_language(DEFER DIRECTORY [[${PROJECT_SOURCE_DIR}]]
      CALL target_compile_definitions umnest_kernels_c PRIVATE ${renames})")
  endif()
endif()
