# One suite, on Debian's libpqxx with Debian's servers, and on the current one with the others.

include(${PROJECT_SOURCE_DIR}/cmake/other-drivers.cmake)

function(tmd_pqxx_test program servers)
  add_dependencies(${program} tmd)
  add_test(NAME pqxx.${servers} COMMAND ${program})
  set_tests_properties(pqxx.${servers} PROPERTIES ENVIRONMENT TMD_TEST_SERVERS=${servers}
    LABELS ${servers} SKIP_RETURN_CODE ${skipped} TIMEOUT 1200)
endfunction()

tmd_test_program(pqxx pqxx_test.cpp)
target_link_libraries(test_pqxx PRIVATE tmd::test_fixtures PkgConfig::libpqxx)
tmd_pqxx_test(test_pqxx debian)

if(TMD_TEST_DRIVERS_PREFIX)
  tmd_program_on_current_pqxx(test_pqxx_current pqxx_test.cpp tmd::test_fixtures)
  tmd_pqxx_test(test_pqxx_current other)
endif()
