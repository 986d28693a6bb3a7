if(TARGET umnest::shapes)
  umnest_sample(mesh main.cu)
  umnest_add_shapes(sample-mesh mesh.h mesh.shapes)
endif()
