# The chaos run, and what the crash matrix needs beyond the other suites.

tmd_library(test_audit audit.cpp clerk.cpp mail_audit.cpp saga_audit.cpp testimony.cpp)
tmd_test_code(tmd_test_audit)
target_link_libraries(tmd_test_audit PUBLIC tmd::test_support)

add_library(stalled_sync MODULE)
tmd_sources(stalled_sync ../database/crash/shim/stalled_sync.cpp)
target_link_libraries(stalled_sync PRIVATE ${CMAKE_DL_LIBS})

target_link_libraries(test_crash PRIVATE tmd::test_audit)
target_compile_definitions(test_crash PRIVATE TMD_STALLED_SYNC="$<TARGET_FILE:stalled_sync>")
add_dependencies(test_crash stalled_sync)

tmd_test_program(audit audit_test.cpp levels_test.cpp mail_audit_test.cpp saga_audit_test.cpp)
target_link_libraries(test_audit PRIVATE tmd::test_audit tmd::test_fixtures)
add_dependencies(test_audit tmd tmctl)

tmd_program(chaos addressee.cpp customer.cpp gauges.cpp mail.cpp main.cpp readers.cpp sagas.cpp
  storm.cpp town.cpp)
tmd_test_code(chaos)
target_link_libraries(chaos PRIVATE tmd::test_audit CLI11::CLI11)
add_dependencies(chaos tmd tmctl)

add_test(NAME audit.debian COMMAND test_audit)
add_test(NAME chaos.debian COMMAND chaos --seconds 60 --messages 2000 --sagas 500 --seed 1)
add_test(NAME chaos_etcd.debian COMMAND chaos --failovers 6 --sagas 300 --seed 1)
set_tests_properties(audit.debian chaos.debian chaos_etcd.debian
  PROPERTIES ENVIRONMENT TMD_TEST_SERVERS=debian
  LABELS debian TIMEOUT 1200)
