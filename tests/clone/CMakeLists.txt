foreach(name shapes copies changes originals parts graphs one_way borrow borders)
  umnest_structure_test(${name})
endforeach()

umnest_test(large_clones SOURCES test_large_clones.c ../support/structures.c)
umnest_test(parallel SOURCES test_parallel.c ../support/structures.c)
umnest_test(replays SOURCES test_replays.c ../support/structures.c)

# Only there is the core linked in, so that its calls can be wrapped.
umnest_double_test(thread_limit SOURCES test_thread_limit.c ../support/structures.c
  MACHINES no-driver)
if(TARGET double_thread_limit)
  target_link_options(double_thread_limit PRIVATE LINKER:--wrap=pthread_create)
endif()

if(UMNEST_HAVE_CUDA)
  umnest_test(callback SOURCES test_callback.cu ../support/structures.c
    KINDS managed mirrored pinned)
endif()
