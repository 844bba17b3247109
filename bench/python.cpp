// bench/python.cpp: transfers through the Python package. python/contender.py makes them.
#include "bench/interfaces.hpp"
#include "tests/python/interpreter.hpp"

namespace tmd::bench {

std::vector<Contender> python(Arena& arena) {
  std::vector<Contender> field;
  for (const std::string name :
       {"psycopg + PyMySQL", "psycopg2 + mysqlclient", "SQLAlchemy", "Django"}) {
    field.push_back({"Python, " + name, [&arena, name] {
                       return outsider(arena, {{test::python_interpreter(),
                                                test::source_dir() / "bench/python/contender.py",
                                                name, arena.daemon().socket()},
                                               {{"PYTHONPATH", test::build_dir() / "python"}}});
                     }});
  }
  return field;
}

}  // namespace tmd::bench
