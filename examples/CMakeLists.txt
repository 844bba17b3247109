# The client that scripts/demo runs.
tmd_program(dying_client demo/dying_client.cpp)
target_link_libraries(dying_client PRIVATE tmd::client tmd::postgres tmd::mysql)

add_subdirectory(drivers)

# transfer/ is a project of its own, which tests/database/package builds and runs. Compiling it
# here too puts it under this project's warnings and linter.
add_library(example_transfer OBJECT)
tmd_sources(example_transfer transfer/*.cpp)
set_target_properties(example_transfer PROPERTIES UNITY_BUILD OFF)  # each has a main()
target_link_libraries(example_transfer PRIVATE tmd::client tmd::postgres tmd::mysql
  mysqlcppconn::mysqlcppconn)

# The C++ processes of travel/, which tests/database/http runs.
tmd_program(travel travel/*.cpp)
target_compile_options(travel PRIVATE -O0)  # Beast is slow to optimize
target_link_libraries(travel PRIVATE tmd::client tmd::postgres Boost::headers Threads::Threads)
add_dependencies(test_http travel)
