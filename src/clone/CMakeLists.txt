target_sources(umnest_objects PRIVATE clone.c field_path.c fill.c join.c layout.c origin_table.c
  update.c)
