umnest_sample(adaptive main.cu quadtree.c)
target_link_libraries(sample-adaptive PRIVATE umnest::malloc)
