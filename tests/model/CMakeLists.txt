# The Promela model: a test for each path with every rule in force, and one without each rule.

find_program(SPIN spin REQUIRED)

function(tmd_model_test name path without)
  set(directory ${CMAKE_CURRENT_BINARY_DIR}/${name})
  file(MAKE_DIRECTORY ${directory})
  add_test(NAME model.${name} WORKING_DIRECTORY ${directory} COMMAND ${CMAKE_COMMAND} -D SPIN=${SPIN}
    -D COMMIT_PATH=${path} -D WITHOUT=${without} -P ${CMAKE_CURRENT_SOURCE_DIR}/check.cmake)
endfunction()

foreach(path Classic Overlapped LastResource)
  tmd_model_test(${path} ${path} "")
  tmd_model_test(Joined${path} Joined${path} "")
  tmd_model_test(Deposed${path} Deposed${path} "")
endforeach()
tmd_model_test(DeposedOnePhase DeposedOnePhase "")

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS rules.pml)
file(STRINGS rules.pml lines REGEX "^  ")
foreach(line IN LISTS lines)
  if(line MATCHES "^  /\\* ([A-Za-z]+):")
    set(path ${CMAKE_MATCH_1})
  elseif(line MATCHES "^  ([a-z_]+)")
    tmd_model_test(without_${CMAKE_MATCH_1} ${path} ${CMAKE_MATCH_1})
  endif()
endforeach()
