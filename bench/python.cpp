// bench/python.cpp: transfers through the Python package. python/contender.py makes them.
//
// With Debian's Python and drivers, or with those under TMD_TEST_PYTHON_PREFIX.
#include <cstdlib>

#include "bench/interfaces.hpp"

namespace tmd::bench {

std::vector<Contender> python(Arena& arena) {
  const char* prefix = std::getenv("TMD_TEST_PYTHON_PREFIX");
  const std::string interpreter = std::string(prefix ? prefix : "/usr") + "/bin/python3";
  std::vector<Contender> field;
  for (const std::string name :
       {"psycopg + PyMySQL", "psycopg2 + mysqlclient", "SQLAlchemy", "Django"}) {
    field.push_back({"Python, " + name, [&arena, interpreter, name] {
                       return outsider(
                           arena, {{interpreter, test::source_dir() / "bench/python/contender.py",
                                    name, arena.daemon().socket()},
                                   {{"PYTHONPATH", test::build_dir() / "python"}}});
                     }});
  }
  return field;
}

}  // namespace tmd::bench
