# scripts/fuzz builds these with Clang. This target gives the linter their compile commands.
add_library(fuzz_targets OBJECT EXCLUDE_FROM_ALL)
tmd_sources(fuzz_targets *.cpp)
set_target_properties(fuzz_targets PROPERTIES UNITY_BUILD OFF)  # each has the same entry point
target_link_libraries(fuzz_targets PRIVATE tmd::xa)
