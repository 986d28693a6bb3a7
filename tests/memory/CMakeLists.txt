foreach(name budget changed_pages driver_rules machines paging placement)
  umnest_machine_test(${name})
endforeach()

# A program with AddressSanitizer has no slab cache.
if(UMNEST_HAVE_CUDA AND NOT UMNEST_SANITIZE MATCHES address)
  umnest_machine_test(slab_cache)
  set(sources test_slab_reuse.c ${support_dir}/arenas.c)
  umnest_test(slab_reuse SOURCES ${sources} KINDS managed mirrored pinned)
  umnest_double_test(slab_reuse SOURCES ${sources} MACHINES discrete)
endif()
