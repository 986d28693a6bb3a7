# The tests include the projects' headers themselves, as a user does.
include_directories(SYSTEM ${PROJECT_SOURCE_DIR}/third_party)
set(support support.c ../support/arenas.c)

foreach(name dlpack arrow lifetime)
  umnest_test(interop_${name} SOURCES test_${name}.c ${support})
  umnest_double_test(interop_${name} SOURCES test_${name}.c ${support}
    MACHINES discrete no-concurrent)
endforeach()
umnest_test(interop_large SOURCES test_large.c ${support} KINDS host)

if(UMNEST_HAVE_CUDA)
  umnest_test(interop_gpu_sources SOURCES test_gpu_sources.c ${support}
    KINDS managed mirrored pinned)
  umnest_double_test(interop_gpu_sources SOURCES test_gpu_sources.c ${support}
    MACHINES discrete no-concurrent multi-gpu)
endif()
if(TARGET cuda_double)
  umnest_double_test(interop_failures SOURCES test_failures.c ../support/faults.c ${support}
    MACHINES discrete)
  target_link_options(double_interop_failures PRIVATE
    LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=free,--wrap=mmap)
endif()

# Python loads the shared library, which it cannot do if that needs a sanitizer's runtime first.
if(BUILD_SHARED_LIBS AND NOT UMNEST_SANITIZE)
  set(python sh ${CMAKE_CURRENT_SOURCE_DIR}/python.sh)
  foreach(name numpy pyarrow)
    add_test(NAME python.${name}
      COMMAND ${python} ${name} ${CMAKE_CURRENT_SOURCE_DIR}/with_${name}.py ${PROJECT_BINARY_DIR})
    set_tests_properties(python.${name} PROPERTIES SKIP_RETURN_CODE 77)
  endforeach()
  if(TARGET walks)
    add_test(NAME python.walks
      COMMAND ${python} numpy ${PROJECT_SOURCE_DIR}/samples/python/walks.py $<TARGET_FILE:walks>)
    set_tests_properties(python.walks PROPERTIES SKIP_RETURN_CODE 77)
  endif()
endif()
