foreach(name budget changed_pages driver_rules machines paging placement slab_cache)
  umnest_machine_test(${name})
endforeach()

if(UMNEST_HAVE_CUDA)
  set(sources test_slab_reuse.c ${support_dir}/arenas.c)
  umnest_test(slab_reuse SOURCES ${sources} KINDS managed mirrored pinned)
  umnest_double_test(slab_reuse SOURCES ${sources} MACHINES discrete)
endif()
