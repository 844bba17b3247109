// tests/python/interpreter.hpp: which Python the tests and the benchmark run.
#pragma once

#include <cstdlib>
#include <string>

namespace tmd::test {

// Debian's, with Debian's drivers. Or the one under TMD_TEST_PYTHON_PREFIX beside the other set of
// servers, if that has Oracle's MySQL: its mysqlclient cannot log in to MariaDB.
inline std::string python_interpreter() {
  const auto setting = [](const char* name) {
    const char* value = std::getenv(name);
    return std::string(value ? value : "");
  };
  const std::string prefix = setting("TMD_TEST_PYTHON_PREFIX");
  const bool other = setting("TMD_TEST_SERVERS") == "other" &&
                     !setting("TMD_TEST_MYSQL_PREFIX").empty() && !prefix.empty();
  return (other ? prefix : "/usr") + "/bin/python3";
}

}  // namespace tmd::test
