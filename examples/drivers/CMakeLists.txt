# The examples of docs/drivers.md, which tests/database/drivers runs.

include(${PROJECT_SOURCE_DIR}/cmake/other-drivers.cmake)

foreach(example plain pqxx prefork reconnecting)
  tmd_program(example_${example} ${example}.cpp)
  target_compile_options(example_${example} PRIVATE -O0)
  target_link_libraries(example_${example} PRIVATE tmd::client tmd::postgres tmd::mysql)
  add_dependencies(test_drivers example_${example})
endforeach()
target_link_libraries(example_pqxx PRIVATE PkgConfig::libpqxx)

if(NOT TMD_TEST_DRIVERS_PREFIX)
  return()
endif()

tmd_program_on_current_pqxx(example_pqxx_current pqxx.cpp tmd::client tmd::postgres tmd::mysql)

foreach(example plain reconnecting)
  tmd_program(example_${example}_oracle ${example}.cpp)
  target_compile_options(example_${example}_oracle PRIVATE -O0)
  target_link_libraries(example_${example}_oracle
    PRIVATE tmd::client tmd::postgres tmd::libmysqlclient oracle::headers oracle::library)
endforeach()

# Two mistakes that must be caught: each library's header with the other's code.
add_executable(mixed_oracle_header $<TARGET_OBJECTS:example_plain_oracle>)
target_link_libraries(mixed_oracle_header PRIVATE tmd::client tmd::postgres PkgConfig::libmariadb)
add_executable(mixed_oracle_library $<TARGET_OBJECTS:example_plain>)
target_link_libraries(mixed_oracle_library PRIVATE oracle::library tmd::client tmd::postgres tmd::mysql)

add_dependencies(test_drivers example_pqxx_current example_reconnecting_oracle mixed_oracle_header
  mixed_oracle_library)
target_compile_definitions(test_drivers PRIVATE TMD_OTHER_DRIVERS)
