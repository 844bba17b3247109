# The Python package. After a build it is whole in python/tmd under the build folder.

find_package(Python3 3.11 QUIET COMPONENTS Interpreter Development.Module)
if(NOT Python3_FOUND)
  message(STATUS "Leaving out the Python package, which needs the headers of Python 3.11 or later")
  return()
endif()

set(package ${PROJECT_BINARY_DIR}/python/tmd)

# On the stable ABI, so that one build serves every later Python. It links no database library,
# because each driver brings its own.
add_library(tmd_python MODULE)
tmd_sources(tmd_python native/*.cpp)
target_compile_definitions(tmd_python PRIVATE Py_LIMITED_API=0x030B0000 PY_SSIZE_T_CLEAN
  TMD_VERSION="${PROJECT_VERSION}")
target_link_libraries(tmd_python PRIVATE tmd::client Python3::Module)
target_link_options(tmd_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(tmd_python PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so
  LIBRARY_OUTPUT_DIRECTORY ${package} CXX_VISIBILITY_PRESET hidden)

file(MAKE_DIRECTORY ${package})
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tmd tmd/*)
list(REMOVE_ITEM entries __pycache__)
foreach(entry IN LISTS entries)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tmd/${entry} ${package}/${entry} SYMBOLIC)
endforeach()

# Debian's Python looks in one folder under /usr and in another under /usr/local. Any other prefix
# gets the layout of a virtual environment. --prefix is known only at install time.
set(versioned lib/python${Python3_VERSION_MAJOR}.${Python3_VERSION_MINOR})
install(CODE "
  set(tmd_python_dir ${versioned}/site-packages)
  if(CMAKE_INSTALL_PREFIX STREQUAL /usr)
    set(tmd_python_dir lib/python3/dist-packages)
  elseif(CMAKE_INSTALL_PREFIX STREQUAL /usr/local)
    set(tmd_python_dir ${versioned}/dist-packages)
  endif()")
install(DIRECTORY tmd DESTINATION \${tmd_python_dir} PATTERN __pycache__ EXCLUDE)
install(TARGETS tmd_python DESTINATION \${tmd_python_dir}/tmd)
