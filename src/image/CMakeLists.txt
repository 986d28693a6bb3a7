target_sources(umnest_objects PRIVATE format.c load.c replace.c save.c)
