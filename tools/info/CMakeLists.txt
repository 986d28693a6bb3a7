umnest_tool(umnest-info main.c json.c tree.c)
