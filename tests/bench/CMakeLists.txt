# The peers that need managed memory, on the double.
umnest_double_test(managed_peers MACHINES discrete no-concurrent
  SOURCES test_peers.c ${PROJECT_SOURCE_DIR}/bench/peers/managed.c ../support/arenas.c)
