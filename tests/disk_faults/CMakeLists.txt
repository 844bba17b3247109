# A library that the recovery tests preload into tmd.
add_library(disk_faults MODULE)
tmd_sources(disk_faults *.cpp)
target_link_libraries(disk_faults PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(disk_faults PROPERTIES PREFIX ""
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
add_dependencies(test_recovery disk_faults)
