foreach(name budget driver_rules machines paging placement)
  umnest_machine_test(${name})
endforeach()
