# Tests are found by their place; adding one needs no edit here.
#
#   unit/*.cpp, protocol/*.cpp   one program, test_unit, that needs no server
#   database/SUITE/*.cpp         a program, test_SUITE, that runs against real servers
#   FOLDER/CMakeLists.txt        anything else, here or in bench/

find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# Every part of the product, with the headers that are not installed.
add_library(tmd_product INTERFACE)
target_link_libraries(tmd_product INTERFACE fmt::fmt Threads::Threads)
foreach(part xa journal recovery client postgres mysql postgres_resource mysql_resource daemon
             admin_cli)
  if(TARGET tmd::${part})
    target_link_libraries(tmd_product INTERFACE tmd::${part})
  endif()
endforeach()

# Unoptimized, because compiling a test takes far longer than running it.
function(tmd_test_code target)
  target_compile_options(${target} PRIVATE -O0)
  target_compile_definitions(${target} PRIVATE TMD_TESTS_DIR="${PROJECT_SOURCE_DIR}/tests")
endfunction()

function(tmd_test_program name)
  tmd_program(test_${name} ${ARGN})
  tmd_test_code(test_${name})
  target_link_libraries(test_${name} PRIVATE tmd_product GTest::gmock rapidcheck)
endfunction()

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*.cpp protocol/*.cpp)
if(unit_tests)
  tmd_test_program(unit ${unit_tests})
  target_link_libraries(test_unit PRIVATE GTest::gmock_main)
  add_test(NAME unit COMMAND test_unit)
endif()

file(GLOB projects CONFIGURE_DEPENDS */CMakeLists.txt ${PROJECT_SOURCE_DIR}/bench/CMakeLists.txt
     ${PROJECT_SOURCE_DIR}/bench/*/CMakeLists.txt)
foreach(file IN LISTS projects)
  cmake_path(GET file PARENT_PATH folder)
  cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE relative)
  add_subdirectory(${folder} ${PROJECT_BINARY_DIR}/${relative})
endforeach()
