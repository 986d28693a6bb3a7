# What users depend on. The slower trials, which build other projects, are in ./trial.
set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(include ${PROJECT_SOURCE_DIR}/include)

if(BUILD_SHARED_LIBS)
  add_test(NAME package.symbols COMMAND sh ${here}/symbols.sh ${CMAKE_C_COMPILER} ${include}
    ${UMNEST_RELEASE} $<TARGET_FILE:umnest> $<TARGET_FILE:umnest_kernels>
    $<TARGET_FILE:umnest_malloc>)

  add_executable(test_unloading test_unloading.c)
  target_include_directories(test_unloading PRIVATE ${include})
  target_link_libraries(test_unloading PRIVATE ${CMAKE_DL_LIBS})
  add_dependencies(test_unloading umnest)
  umnest_strict(test_unloading)
  add_test(NAME package.unload_core COMMAND test_unloading $<TARGET_FILE:umnest>)

  add_executable(unload unload.c)
  target_include_directories(unload PRIVATE ${include})
  target_link_libraries(unload PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  add_dependencies(unload umnest_kernels)
  umnest_strict(unload)
  add_test(NAME package.unload COMMAND unload $<TARGET_FILE:umnest_kernels>)
  if(UMNEST_HAVE_CUDA)
    # The C++ runtime that cuBLAS brings never frees its reserve for exceptions.
    set_tests_properties(package.unload PROPERTIES ENVIRONMENT LSAN_OPTIONS=detect_leaks=0)
    # ThreadSanitizer keeps nvcc's exit handlers after their library is closed, and then calls them.
    if(UMNEST_SANITIZE MATCHES thread)
      set_tests_properties(package.unload PROPERTIES DISABLED ON)
    endif()
  endif()
endif()

add_test(NAME package.spack COMMAND sh ${here}/spack.sh ${PROJECT_SOURCE_DIR})

foreach(compiler gcc g++ clang clang++)
  add_test(NAME package.headers.${compiler} COMMAND sh ${here}/headers.sh ${compiler} ${include})
  set_tests_properties(package.headers.${compiler} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()

if(UMNEST_HAVE_CUDA)
  add_test(NAME package.headers.nvcc COMMAND ${CMAKE_CUDA_COMPILER} -Werror=all-warnings -arch=sm_75
    -I${include} -x cu -c ${include}/umnest/device.cuh -o device_alone.o)
endif()
