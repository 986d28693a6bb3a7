# Builds a program on the public headers.
function(umnest_program name)
  add_executable(${name} ${ARGN})
  if(NOT UMNEST_HAVE_CUDA)
    # A .cu file keeps its kernels under #ifdef __CUDACC__, and the rest is C.
    set_source_files_properties(${ARGN} PROPERTIES LANGUAGE C)
  endif()
  target_link_libraries(${name} PRIVATE umnest::umnest m)
  umnest_strict(${name})
endfunction()
