# Checks of what is installed that need no server: one test for each function check_NAME in `check`.

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS check)
file(STRINGS check functions REGEX "^check_[a-z_]+\\(")
list(TRANSFORM functions REPLACE "^check_([a-z_]+).*" "\\1")
foreach(name IN LISTS functions)
  add_test(NAME packaging.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${name} ${PROJECT_BINARY_DIR})
  set_tests_properties(packaging.${name} PROPERTIES SKIP_RETURN_CODE ${skipped})
endforeach()
