umnest_sample(pagerank main.c rank.cu)
target_link_libraries(sample-pagerank PRIVATE umnest::kernels market_reader)
target_compile_options(sample-pagerank PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>)
