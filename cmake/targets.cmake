# How tmd's libraries and programs are declared. Sources are given as glob patterns.

function(tmd_sources target)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  target_sources(${target} PRIVATE ${sources})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_include_directories(${target} SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wconversion
    -Wno-sign-conversion -Wno-missing-field-initializers $<$<BOOL:${TMD_WERROR}>:-Werror>)
  # GCC 12 sees overlapping copies in std::string concatenation (GCC bug 105329).
  target_compile_options(${target} PRIVATE -Wno-restrict)
endfunction()

# Declares tmd_NAME, also known as tmd::NAME.
function(tmd_library name)
  add_library(tmd_${name} STATIC)
  add_library(tmd::${name} ALIAS tmd_${name})
  set_target_properties(tmd_${name} PROPERTIES EXPORT_NAME ${name})
  target_compile_features(tmd_${name} PUBLIC cxx_std_20)
  tmd_sources(tmd_${name} ${ARGN})
endfunction()

function(tmd_program name)
  add_executable(${name})
  tmd_sources(${name} ${ARGN})
endfunction()

function(tmd_public_headers name folder)
  target_include_directories(tmd_${name} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/${folder}>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  install(DIRECTORY ${folder}/ TYPE INCLUDE)
endfunction()

function(tmd_message_schema name schema)
  set(generated ${PROJECT_BINARY_DIR}/generated)
  string(REGEX REPLACE "proto$" "pb" stem ${generated}/${schema})
  file(MAKE_DIRECTORY ${generated})
  add_custom_command(OUTPUT ${stem}.cc ${stem}.h
    COMMAND protobuf::protoc --cpp_out ${generated} -I ${PROJECT_SOURCE_DIR} ${schema}
    DEPENDS ${schema} VERBATIM)
  set_source_files_properties(${stem}.cc PROPERTIES COMPILE_OPTIONS -w)
  target_sources(tmd_${name} PRIVATE ${stem}.cc)
endfunction()
