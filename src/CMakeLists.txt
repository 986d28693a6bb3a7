# The objects do not link the CUDA runtime, so that tests can put the double in its place.
add_library(umnest_objects OBJECT)
foreach(layer base topology memory arena containers walk clone image interop)
  add_subdirectory(${layer})
endforeach()
if(UMNEST_HAVE_CUDA)
  target_include_directories(umnest_objects SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
endif()

set(needs PkgConfig::UMNEST_HWLOC PkgConfig::UMNEST_XXHASH Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(umnest_objects PUBLIC ${PROJECT_SOURCE_DIR}/include .)
target_compile_definitions(umnest_objects PRIVATE UMNEST_VERSION="${PROJECT_VERSION}")
target_link_libraries(umnest_objects PUBLIC ${needs})
umnest_strict(umnest_objects)

add_library(umnest $<TARGET_OBJECTS:umnest_objects>)
add_library(umnest::umnest ALIAS umnest)
target_include_directories(umnest PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(umnest PRIVATE ${needs} $<$<BOOL:${UMNEST_HAVE_CUDA}>:CUDA::cudart>)
set_target_properties(umnest PROPERTIES
  LINKER_LANGUAGE C VERSION ${PROJECT_VERSION} SOVERSION ${UMNEST_RELEASE})

add_subdirectory(malloc)
