foreach(name runs maps)
  umnest_test(random_${name} SOURCES test_${name}.c at_once.c LIBRARIES test_views Threads::Threads)
endforeach()
