# The tests build the benchmark so that it cannot rot. Nobody times a build with a sanitizer.
if(TARGET umnest-bench AND NOT UMNEST_SANITIZE)
  set_target_properties(umnest-bench PROPERTIES EXCLUDE_FROM_ALL OFF)
  add_test(NAME bench.help COMMAND umnest-bench --help)
endif()

# The peers that need managed memory, on the double.
umnest_double_test(managed_peers MACHINES discrete no-concurrent
  SOURCES test_peers.c ${PROJECT_SOURCE_DIR}/bench/peers/managed.c ../support/arenas.c)
