include_directories(SYSTEM ${UMNEST_XXHASH_INCLUDE_DIRS})
add_compile_definitions(VERSION_1="${CMAKE_CURRENT_SOURCE_DIR}/version-1/")
add_library(image_support OBJECT atlas.c format.c)
target_link_libraries(image_support PRIVATE test_harness)
umnest_strict(image_support)
set(support $<TARGET_OBJECTS:image_support> support.c ../support/arenas.c)

foreach(name round_trips refusals)
  umnest_test(image_${name} SOURCES test_${name}.c ${support})
  umnest_double_test(image_${name} SOURCES test_${name}.c ${support}
    MACHINES discrete no-concurrent)
endforeach()
umnest_test(image_files SOURCES test_files.c ${support} KINDS host)
umnest_test(image_large SOURCES test_large.c ${support} KINDS host)
