target_sources(umnest_objects PRIVATE
  body.c hash_avx2.c hash_plain.c header.c load.c pointers.c replace.c save.c)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  set_source_files_properties(hash_avx2.c TARGET_DIRECTORY umnest_objects
    PROPERTIES COMPILE_OPTIONS -mavx2)
endif()
# xxHash is compiled in from its header, so nothing that uses the library needs it.
target_include_directories(umnest_objects SYSTEM PRIVATE ${UMNEST_XXHASH_INCLUDE_DIRS})
