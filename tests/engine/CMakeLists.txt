add_library(test_views STATIC views.c)
target_link_libraries(test_views PUBLIC kernel_fixture)
umnest_strict(test_views)

umnest_test(kernel_operations SOURCES test_operations.c ../counting/at_once.c
  LIBRARIES test_views Threads::Threads)
if(UMNEST_HAVE_CUDA)
  set(gpu_kinds managed mirrored pinned)
  umnest_test(kernel_templates SOURCES test_templates.cu LIBRARIES test_views KINDS ${gpu_kinds})
  target_compile_options(test_kernel_templates PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>)
  umnest_test(kernel_capture SOURCES test_capture.c every_call.c LIBRARIES umnest::kernels
    KINDS ${gpu_kinds})
endif()
