# What the programs that read a file share. Only they need zlib.
find_package(ZLIB REQUIRED)
add_library(sample_text STATIC command.c lines.c)
target_link_libraries(sample_text PUBLIC ZLIB::ZLIB umnest::umnest)
umnest_strict(sample_text)
