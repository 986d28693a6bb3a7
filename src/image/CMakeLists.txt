target_sources(umnest_objects PRIVATE body.c header.c load.c pointers.c replace.c save.c)
# xxHash is compiled in from its header, so nothing that uses the library needs it.
target_include_directories(umnest_objects SYSTEM PRIVATE ${UMNEST_XXHASH_INCLUDE_DIRS})
