umnest_sample(redirect main.cu triangle.c)
target_link_libraries(sample-redirect PRIVATE umnest::malloc)
