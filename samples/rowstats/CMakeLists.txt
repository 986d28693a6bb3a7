umnest_program(umnest-rowstats main.c report.c matrix_market.c market_header.c)
target_link_libraries(umnest-rowstats PRIVATE umnest::kernels sample_text)
