# A resource manager that does as a test says, and what tests/database/xopen links.
add_library(scripted_switch MODULE)
tmd_sources(scripted_switch *.cpp)
target_link_libraries(scripted_switch PRIVATE tmd::xopen)
set_target_properties(scripted_switch PROPERTIES PREFIX ""
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

find_library(BERKELEY_DB_LIBRARY db-5.3 REQUIRED)
target_link_libraries(test_xopen PRIVATE tmd_c_api ${BERKELEY_DB_LIBRARY})
add_dependencies(test_xopen scripted_switch disk_faults tmd_c tmd_c_postgres tmd_c_mysql)
if(TARGET tmd_python)
  add_dependencies(test_xopen tmd_python)  # it installs everything
endif()
target_compile_definitions(test_xopen PRIVATE TMD_LIBDIR="${CMAKE_INSTALL_LIBDIR}")
