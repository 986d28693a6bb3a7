umnest_program(umnest-info main.c json.c tree.c)
