# What the programs that read a file share. Only they need libarchive and zlib.
find_package(LibArchive REQUIRED)
find_package(ZLIB REQUIRED)
add_library(text_reader STATIC command.c lines.c unpack.c)
target_link_libraries(text_reader PUBLIC LibArchive::LibArchive ZLIB::ZLIB umnest::umnest)
umnest_strict(text_reader)
