# The benchmarks that scripts/bench runs.

add_library(slow_sync MODULE)
tmd_sources(slow_sync shim/slow_sync.cpp)
target_link_libraries(slow_sync PRIVATE ${CMAKE_DL_LIBS})

include(${PROJECT_SOURCE_DIR}/cmake/other-drivers.cmake)

tmd_program(bench *.cpp)
target_compile_options(bench PRIVATE -O2)
set_source_files_properties(main.cpp tournament.cpp PROPERTIES COMPILE_OPTIONS -O0)  # never timed
target_compile_definitions(bench PRIVATE TMD_SLOW_SYNC="$<TARGET_FILE:slow_sync>")
target_link_libraries(bench PRIVATE tmd::test_support tmd::sql CLI11::CLI11 PkgConfig::libpqxx)
target_link_libraries(bench PRIVATE tmd_c_api)
add_dependencies(bench scripted_switch slow_sync tmd tmd_python)
