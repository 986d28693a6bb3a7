foreach(name moves loops call_orders strict threads)
  umnest_arena_test(${name})
endforeach()
include_directories(SYSTEM ${PROJECT_SOURCE_DIR}/third_party)
umnest_arena_test(moving_changes)
umnest_test(seeing SOURCES test_seeing.c ${support_dir}/arenas.c)
umnest_double_test(seeing SOURCES test_seeing.c ${support_dir}/arenas.c
  MACHINES discrete no-concurrent)
umnest_test(change_costs SOURCES test_change_costs.c ${support_dir}/arenas.c KINDS mirrored)
umnest_double_test(change_costs SOURCES test_change_costs.c ${support_dir}/arenas.c
  MACHINES no-managed)
foreach(name hints racing_frees steps)
  umnest_machine_test(${name})
endforeach()
