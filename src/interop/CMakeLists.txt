target_sources(umnest_objects PRIVATE
  arrow_export.c arrow_import.c arrow_read.c dlpack_export.c dlpack_import.c elements.c fetch.c
  survey.c)
target_include_directories(umnest_objects SYSTEM PRIVATE ${PROJECT_SOURCE_DIR}/third_party)
