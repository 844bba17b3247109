# The deterministic simulation. Start reading at world.hpp.

find_package(Boost 1.74 REQUIRED CONFIG COMPONENTS context)

tmd_library(saga_simulation sagas/*.cpp)
tmd_test_code(tmd_saga_simulation)
target_link_libraries(tmd_saga_simulation PRIVATE tmd::sagas tmd::http fmt::fmt)

tmd_program(simulate *.cpp)
target_compile_options(simulate PRIVATE -O2)
target_link_libraries(simulate PRIVATE tmd::recovery tmd::saga_simulation
  Boost::context CLI11::CLI11 fmt::fmt)

add_test(NAME simulation COMMAND simulate --runs 100000)
add_test(NAME saga_simulation COMMAND simulate --sagas --runs 10000)
set_tests_properties(simulation saga_simulation PROPERTIES TIMEOUT 1200)
