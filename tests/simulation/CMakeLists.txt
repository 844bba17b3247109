# The deterministic simulation. Start reading at world.hpp.

find_package(Boost 1.74 REQUIRED CONFIG COMPONENTS context)

tmd_program(simulate *.cpp)
target_compile_options(simulate PRIVATE -O2)
target_link_libraries(simulate PRIVATE tmd::recovery Boost::context CLI11::CLI11 fmt::fmt)

add_test(NAME simulation COMMAND simulate --runs 100000)
set_tests_properties(simulation PROPERTIES TIMEOUT 1200)
