# What pip builds. As an embedded project, tmd needs none of the daemon's dependencies.

cmake_minimum_required(VERSION 3.25)
project(tmd_wheel LANGUAGES CXX)

set(TMD_PYTHON ON)
add_subdirectory(../../.. tmd)
if(NOT TARGET tmd_python)
  message(FATAL_ERROR "The headers of Python 3.11 or later are missing: install python3-dev")
endif()
