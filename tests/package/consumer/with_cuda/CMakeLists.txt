# CUDA is enabled in this folder alone, so that the programs above stay those of a C project.
set(CMAKE_CUDA_ARCHITECTURES 75-virtual)
enable_language(CUDA)

add_executable(uses_rows uses_rows.cu)
set_target_properties(uses_rows PROPERTIES CUDA_STANDARD 17 CUDA_RUNTIME_LIBRARY Shared)
target_compile_options(uses_rows PRIVATE --extended-lambda)
target_link_libraries(uses_rows PRIVATE umnest::kernels)
add_test(NAME uses_rows COMMAND uses_rows)
