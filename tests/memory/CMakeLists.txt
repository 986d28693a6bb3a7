foreach(name budget changed_pages driver_rules machines paging placement)
  umnest_machine_test(${name})
endforeach()
