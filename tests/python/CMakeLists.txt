# The Python package, its examples and its installation, under pytest.

if(NOT TARGET tmd_python)
  message(FATAL_ERROR "The tests need the Python package: install python3-dev, and leave TMD_PYTHON on")
endif()

tmd_program(python_with_bank with_bank.cpp)
tmd_test_code(python_with_bank)
target_compile_definitions(python_with_bank PRIVATE TMD_SKIPPED=${skipped})
target_link_libraries(python_with_bank PRIVATE tmd::test_support)
add_dependencies(python_with_bank tmd tmd_python)
tmd_database_test(python python_with_bank -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR})
