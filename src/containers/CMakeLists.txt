target_sources(umnest_objects PRIVATE
  arrays.c fit.c heap.c lists.c map.c storage.c transfer.c vector.c visit.c)
