add_library(market_reader STATIC matrix_market.c)
target_include_directories(market_reader PUBLIC .)
target_link_libraries(market_reader PUBLIC text_reader m)
umnest_strict(market_reader)

umnest_tool(umnest-rowstats main.c report.c)
target_link_libraries(umnest-rowstats PRIVATE umnest::kernels market_reader)
