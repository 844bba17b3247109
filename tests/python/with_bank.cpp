// tests/python/with_bank.cpp: runs Python with these arguments, beside a bank and a daemon.
#include <iostream>

#include "tests/python/interpreter.hpp"
#include "tests/support/bank.hpp"

int main(int argc, char** argv) {
  using namespace tmd::test;
  if (server_builds_missing()) return TMD_SKIPPED;
  const PostgresServer postgres;
  const MysqlServer mysql;
  const Bank bank(postgres, mysql);
  Daemon daemon(bank.daemon_options());
  daemon.options.settings = R"toml(
[[sagas.half.steps]]
name = "halve"
resource = "orders"
action = "SELECT :n::numeric * 0.5 AS n FROM pg_advisory_xact_lock(10)"
)toml";
  daemon.start();

  Command python{.arguments = {argv, argv + argc},
                 .environment = {{"ORDERS_URL", bank.orders.url()},
                                 {"STOCK_URL", bank.stock.url()},
                                 {"TMD_SOCKET", daemon.socket()},
                                 {"TMD_PID", std::to_string(daemon.process().id())},
                                 {"TMD_BUILD_DIR", build_dir()},
                                 {"PYTHONPATH", build_dir() / "python"}}};
  python.arguments.front() = python_interpreter();
  const Finished finished = run(python, 20 * kPatience);
  std::cout << finished.out << finished.err;
  if (finished.status != 0) std::cout << "--- tmd's log\n" << daemon.log();
  return finished.status;
}
