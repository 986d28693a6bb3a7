foreach(name budget machines paging placement)
  umnest_machine_test(${name})
endforeach()
