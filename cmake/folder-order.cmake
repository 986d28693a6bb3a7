# cmake -DSOURCE=DIR -DFOLDERS=A,B,... -P folder-order.cmake
#
# Fails if a file of src/ includes anything of another folder but its outward header, or that of a
# later folder, or if it calls CUDA outside cuda/. The kernels may include any outward header.
string(REPLACE "," ";" folders ${FOLDERS})
list(JOIN folders "|" any)
set(earlier "")
foreach(folder IN LISTS folders ITEMS ../kernels)
  file(GLOB_RECURSE files ${SOURCE}/src/${folder}/*.[ch] ${SOURCE}/src/${folder}/*.cu*)
  list(APPEND earlier "\"${folder}/${folder}.h\"")
  foreach(file IN LISTS files)
    file(STRINGS ${file} includes REGEX "^#include (\"(\\.\\./)*(${any})/|<cuda[_.])")
    list(TRANSFORM includes REPLACE "^#include ([^ ]+).*" "\\1")
    list(REMOVE_ITEM includes ${earlier})
    if(folder MATCHES "^(cuda|../kernels)$")
      list(FILTER includes EXCLUDE REGEX "^<")
    endif()
    if(includes)
      message(SEND_ERROR "${file} includes ${includes}. A folder may include only NAME/NAME.h of "
        "the folders before it, and only cuda/ includes CUDA's headers. The order is ${FOLDERS}.")
    endif()
  endforeach()
endforeach()
