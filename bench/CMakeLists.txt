set(UMNEST_BENCH_CCCL "" CACHE PATH
  "The include folder of a newer CCCL, whose CUB joins the benchmark's peers")

umnest_program(umnest-bench alloc.c cases.c clone.c load.c main.c octree.c support.c tree.c)
# Its peers take longer to compile than the whole library. tests/bench asks for it.
set_target_properties(umnest-bench PROPERTIES EXCLUDE_FROM_ALL ON)
target_link_libraries(umnest-bench PRIVATE umnest_malloc_by_name Threads::Threads)

include(CheckLanguage)
check_language(CXX)
find_package(cereal QUIET)
if(cereal_FOUND AND CMAKE_CXX_COMPILER)
  enable_language(CXX)
  target_sources(umnest-bench PRIVATE peers/cereal.cpp)
  target_link_libraries(umnest-bench PRIVATE cereal::cereal)
  set_property(SOURCE load.c PROPERTY COMPILE_DEFINITIONS BENCH_HAS_CEREAL)
else()
  message(STATUS "umnest: no cereal or no C++ compiler, so the benchmark leaves that peer out")
endif()

target_sources(umnest-bench PRIVATE peers/allocators.c)
find_package(mimalloc QUIET)
if(mimalloc_FOUND)
  target_link_libraries(umnest-bench PRIVATE ${CMAKE_DL_LIBS})
  set_source_files_properties(peers/allocators.c PROPERTIES
    INCLUDE_DIRECTORIES $<TARGET_PROPERTY:mimalloc,INTERFACE_INCLUDE_DIRECTORIES>
    COMPILE_DEFINITIONS BENCH_MIMALLOC="$<TARGET_SONAME_FILE_NAME:mimalloc>")
else()
  message(STATUS "umnest: no mimalloc, so the benchmark leaves that peer out")
endif()

if(NOT UMNEST_HAVE_CUDA)
  return()
endif()

set(cub_peers peers/cub_copy.cu peers/cub_rows.cu peers/cub_sort.cu)
target_sources(umnest-bench PRIVATE contest.cu copy.cu data.cu
  changes.cu heap.cu map.cu matrix.cu move.cu multiply.cu runs.cu scan.cu search.cu sort.cu step.cu
  sum.cu templates.cu trip.cu
  ${cub_peers} peers/batch.cu peers/copy.cu peers/cublas.cu peers/cusparse.cu peers/elements.cu peers/matrix.cu
  peers/merge_sort.cu peers/sum.cu peers/table.cu)
if(UMNEST_MANAGED)
  target_sources(umnest-bench PRIVATE peers/managed.c)
endif()
target_compile_options(umnest-bench PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>)
target_link_libraries(umnest-bench PRIVATE
  umnest::kernels CUDA::cublas CUDA::cusparse Threads::Threads)

if(UMNEST_BENCH_CCCL)
  if(NOT EXISTS ${UMNEST_BENCH_CCCL}/cub/version.cuh)
    message(FATAL_ERROR "UMNEST_BENCH_CCCL must be the full path of the folder that holds cub/, "
      "cuda/ and thrust/, but ${UMNEST_BENCH_CCCL} has no cub/version.cuh")
  endif()
  add_library(umnest_bench_newest_cub OBJECT EXCLUDE_FROM_ALL ${cub_peers})
  target_include_directories(umnest_bench_newest_cub PRIVATE ${UMNEST_BENCH_CCCL})
  # CUB and Thrust have their release in every symbol. libcu++ has the namespace __4 in both
  # releases, so it is renamed here; otherwise the linker would mix their inline functions.
  target_compile_definitions(umnest_bench_newest_cub PRIVATE BENCH_IS_NEWEST_CUB=1 __4=newest)
  set_property(SOURCE copy.cu runs.cu scan.cu sort.cu sum.cu
    PROPERTY COMPILE_DEFINITIONS BENCH_HAS_NEWEST_CUB=1)
  target_link_libraries(umnest-bench PRIVATE umnest_bench_newest_cub)
endif()
