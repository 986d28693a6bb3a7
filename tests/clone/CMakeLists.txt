foreach(name shapes copies changes originals parts graphs one_way borrow borders)
  umnest_structure_test(${name})
endforeach()

umnest_test(large_clones SOURCES test_large_clones.c ../support/structures.c)

if(UMNEST_HAVE_CUDA)
  umnest_test(callback SOURCES test_callback.cu ../support/structures.c
    KINDS managed mirrored pinned)
endif()
