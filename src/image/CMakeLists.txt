target_sources(umnest_objects PRIVATE body.c header.c load.c pointers.c replace.c save.c)
