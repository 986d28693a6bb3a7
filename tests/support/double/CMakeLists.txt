# A strict stand-in for the CUDA runtime: link it instead of libcudart. Never installed.
find_package(Threads REQUIRED)

add_library(cuda_double STATIC
  access.c attach.c calls.c capture.c contexts.c copies.c core_kernels.c devices.c driver.c
  errors.c machine.c managed.c memory.c queue.c regions.c streams.c vmm.c)
target_compile_features(cuda_double PUBLIC c_std_11)
target_include_directories(cuda_double PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(cuda_double SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(cuda_double PUBLIC Threads::Threads)
umnest_strict(cuda_double)

add_executable(test_cuda_double
  selftest/main.c selftest/test_machines.c selftest/test_managed.c selftest/test_streams.c
  selftest/test_vmm.c)
target_link_libraries(test_cuda_double PRIVATE cuda_double PkgConfig::CUNIT)
umnest_strict(test_cuda_double)
add_test(NAME cuda_double COMMAND test_cuda_double)
