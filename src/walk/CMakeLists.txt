target_sources(umnest_objects PRIVATE audit.c check.c fields.c origins.c path.c walk.c)
