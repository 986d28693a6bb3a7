foreach(name vector lists heap map misuse growth)
  umnest_structure_test(${name})
endforeach()

if(UMNEST_HAVE_CUDA)
  umnest_test(device SOURCES test_device.cu ../support/structures.c KINDS managed mirrored pinned)
endif()
