add_library(sample_market STATIC matrix_market.c market_header.c)
target_include_directories(sample_market PUBLIC .)
target_link_libraries(sample_market PUBLIC sample_text m)
umnest_strict(sample_market)

umnest_program(umnest-rowstats main.c report.c)
target_link_libraries(umnest-rowstats PRIVATE umnest::kernels sample_market)
