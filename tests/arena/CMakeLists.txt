foreach(name moves loops call_orders strict)
  umnest_arena_test(${name})
endforeach()
include_directories(SYSTEM ${PROJECT_SOURCE_DIR}/third_party)
umnest_arena_test(threads SLOW)
umnest_arena_test(moving_changes SLOW)
umnest_test(seeing SOURCES test_seeing.c ${support_dir}/arenas.c)
umnest_double_test(seeing SOURCES test_seeing.c ${support_dir}/arenas.c
  MACHINES discrete no-concurrent)
umnest_test(change_costs SOURCES test_change_costs.c ${support_dir}/arenas.c KINDS mirrored)
umnest_double_test(change_costs SOURCES test_change_costs.c ${support_dir}/arenas.c
  MACHINES no-managed)
foreach(name hints racing_frees steps)
  umnest_machine_test(${name})
endforeach()

umnest_machine_test(static_runtime)
if(TARGET double_static_runtime)
  add_library(static_runtime MODULE static_runtime.cu)
  target_include_directories(static_runtime PRIVATE ${PROJECT_SOURCE_DIR}/include)
  set_target_properties(static_runtime PROPERTIES CUDA_RUNTIME_LIBRARY Static)
  umnest_strict(static_runtime)
  add_dependencies(double_static_runtime static_runtime)
  target_compile_definitions(double_static_runtime PRIVATE
    STATIC_RUNTIME="$<TARGET_FILE:static_runtime>")
  target_link_libraries(double_static_runtime PRIVATE ${CMAKE_DL_LIBS})
  target_link_options(double_static_runtime PRIVATE
    LINKER:--export-dynamic-symbol=um_watch_runtime_)
endif()
