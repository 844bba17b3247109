// tests/python/with_bank.cpp: runs Python, with this program's arguments, beside a bank and a
// daemon.
//
// That is Debian's Python with Debian's drivers. With TMD_TEST_SERVERS=other it is the one under
// TMD_TEST_PYTHON_PREFIX, if that is set.
#include <cstdlib>
#include <iostream>

#include "tests/support/bank.hpp"

namespace {

std::string interpreter() {
  const char* servers = std::getenv("TMD_TEST_SERVERS");
  const char* prefix = std::getenv("TMD_TEST_PYTHON_PREFIX");
  const bool other = servers && servers == std::string("other") && prefix && *prefix;
  return std::string(other ? prefix : "/usr") + "/bin/python3";
}

}  // namespace

int main(int argc, char** argv) {
  using namespace tmd::test;
  if (server_builds_missing()) return TMD_SKIPPED;
  const PostgresServer postgres;
  const MysqlServer mysql;
  const Bank bank(postgres, mysql);
  Daemon daemon(bank.daemon_options());
  daemon.start();

  Command python{.arguments = {argv, argv + argc},
                 .environment = {{"ORDERS_URL", bank.orders.url()},
                                 {"STOCK_URL", bank.stock.url()},
                                 {"TMD_SOCKET", daemon.socket()},
                                 {"TMD_PID", std::to_string(daemon.process().id())},
                                 {"TMD_BUILD_DIR", build_dir()},
                                 {"PYTHONPATH", build_dir() / "python"}}};
  python.arguments.front() = interpreter();
  const Finished finished = run(python, 20 * kPatience);
  std::cout << finished.out << finished.err;
  if (finished.status != 0) std::cout << "--- tmd's log\n" << daemon.log();
  return finished.status;
}
