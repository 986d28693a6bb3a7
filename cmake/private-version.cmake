# cmake -DSOURCE=DIR -DRELEASE=TEXT -DOUTPUT=FILE -P private-version.cmake
#
# Writes the linker script that gives the core's umi_ symbols a version. The two libraries share
# structs and inline code through the headers, so the version is a hash of those, and the loader
# refuses a kernels library that was built from other ones. The public symbols have no version.
file(GLOB_RECURSE headers ${SOURCE}/include/*.h ${SOURCE}/src/*.h)
set(hash ${RELEASE})
foreach(header IN LISTS headers)
  file(READ ${header} text)
  string(SHA256 hash "${hash}${text}")
endforeach()
string(SUBSTRING ${hash} 0 12 hash)
file(WRITE ${OUTPUT} "UMNEST_PRIVATE_${hash} { global: umi_*; };\n")
