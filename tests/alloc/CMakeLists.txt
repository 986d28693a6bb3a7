foreach(name allocation capacity resizing)
  umnest_arena_test(${name})
endforeach()

umnest_test(endurance SOURCES test_endurance.c ../support/arenas.c KINDS host)

umnest_test(poison SOURCES test_poison.c ../support/arenas.c)
if(UMNEST_SANITIZE MATCHES address)
  umnest_double_test(poison SOURCES test_poison.c ../support/arenas.c MACHINES discrete)
endif()
umnest_test(residence SOURCES test_residence.c ${support_dir}/arenas.c KINDS host)
