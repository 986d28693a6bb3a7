target_sources(umnest_objects PRIVATE
  blocks.c check.c clone.c copy.c layout.c path.c tables.c visited.c walk.c)
