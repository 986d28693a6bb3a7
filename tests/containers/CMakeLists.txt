foreach(name vector lists heap map misuse growth transfers)
  set(sources test_${name}.c ../structures/support.c)
  umnest_test(${name} SOURCES ${sources})
  umnest_double_test(${name} SOURCES ${sources} MACHINES discrete no-concurrent)
endforeach()

if(UMNEST_HAVE_CUDA)
  umnest_test(device SOURCES test_device.cu ../structures/support.c KINDS managed mirrored pinned)
endif()
