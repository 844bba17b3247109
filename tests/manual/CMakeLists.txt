# The manual's links and snippets. .ci/run follows the tutorial, which builds, with follow-tutorial.

add_test(NAME manual COMMAND /usr/bin/python3 -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(manual PROPERTIES
  ENVIRONMENT "TMD_BUILD_DIR=${PROJECT_BINARY_DIR};CXX=${CMAKE_CXX_COMPILER}")
