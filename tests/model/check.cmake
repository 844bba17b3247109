# Has spin search one COMMIT_PATH, in the current directory. With -D WITHOUT=rule, the search must
# find a broken promise; without, it must be complete and find none.

set(model ${CMAKE_CURRENT_LIST_DIR}/protocol.pml)
if(WITHOUT)
  set(define -DWITHOUT=${WITHOUT})
  set(expected "assertion violated.*errors: 1\n")
else()
  set(optimize -O1)
  set(expected "errors: 0\n")
endif()

if(COMMIT_PATH MATCHES "^Joined(.+)")
  set(COMMIT_PATH ${CMAKE_MATCH_1})
  list(APPEND define -DJOINED=1)
elseif(COMMIT_PATH STREQUAL DeposedOnePhase)
  set(model ${CMAKE_CURRENT_LIST_DIR}/one_phase.pml)
elseif(COMMIT_PATH MATCHES "^Deposed(.+)")
  set(COMMIT_PATH ${CMAKE_MATCH_1})
  list(APPEND define -DDEPOSED=1)
endif()

execute_process(COMMAND ${SPIN} -DPATH=${COMMIT_PATH} ${define} -a ${model}
  COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND cc ${optimize} -w -DSAFETY -DNOREDUCE -o pan pan.c COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ./pan -E -n -w22 OUTPUT_VARIABLE output)
message("${output}")

if(NOT output MATCHES "${expected}" OR
   (NOT WITHOUT AND output MATCHES "depth too small|Search not completed"))
  message(FATAL_ERROR "spin did not report what was expected")
endif()
