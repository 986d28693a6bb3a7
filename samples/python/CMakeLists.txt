add_library(walks MODULE walks.c)
target_link_libraries(walks PRIVATE umnest::umnest umnest::kernels)
umnest_strict(walks)
