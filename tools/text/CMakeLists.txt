# What the programs that read a file share. Only they need zlib.
find_package(ZLIB REQUIRED)
add_library(text_reader STATIC command.c lines.c)
target_link_libraries(text_reader PUBLIC ZLIB::ZLIB umnest::umnest)
umnest_strict(text_reader)
