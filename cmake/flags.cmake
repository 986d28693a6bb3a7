# Settings for this directory and below, so a parent project sees none of them.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_definitions($<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE> UMNEST_CUDA=$<BOOL:${UMNEST_HAVE_CUDA}>
  UMNEST_MANAGED=$<AND:$<BOOL:${UMNEST_HAVE_CUDA}>,$<BOOL:${UMNEST_MANAGED}>>)

# An install finds its own libraries wherever it is moved, and CUDA's where the build found them.
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
list(APPEND CMAKE_INSTALL_RPATH $ORIGIN $ORIGIN/${bin_to_lib})
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

if(UMNEST_SANITIZE)
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:C>:-fsanitize=${UMNEST_SANITIZE};-fno-sanitize-recover=all;-g>")
  add_link_options(-fsanitize=${UMNEST_SANITIZE})
endif()

function(umnest_strict target)
  set(c -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla)
  set(cuda -Xcompiler=-Wall,-Wextra,-Wshadow)
  if(UMNEST_WERROR)
    list(APPEND c -Werror)
    list(APPEND cuda -Werror=all-warnings -Xcompiler=-Werror)
  endif()
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:C>:${c}>" "$<$<COMPILE_LANGUAGE:CUDA>:${cuda}>")
endfunction()
