#include "tests/support/pooler.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <stdexcept>
#include <utility>

namespace tmd::test {
namespace {

std::filesystem::path pgbouncer_program() {
  for (const auto& folder : {build_dir() / "tools", {"/usr/sbin"}, {"/usr/bin"}}) {
    if (exists(folder / "pgbouncer")) return folder / "pgbouncer";
  }
  throw std::runtime_error("pgbouncer is missing; scripts/test fetches it");
}

}  // namespace

// The program is copied, because it may run as "nobody", who cannot read every build folder.
Pooler::Pooler(Address database, int pool_size, std::string settings)
    : Service(SIGTERM),
      address_(database.via(port_.number())),
      database_(std::move(database)),
      pool_size_(pool_size),
      settings_(std::move(settings)) {
  copy_file(pgbouncer_program(), folder() / "pgbouncer");
  write_file(folder() / "users.txt",
             fmt::format("\"{}\" \"{}\"\n", address_.user, address_.password));
  start();
}

int Pooler::waiting() const {
  return static_cast<int>(std::ranges::count_if(console("SHOW CLIENTS"), [](const auto& row) {
    return std::ranges::count(row, "waiting") > 0;
  }));
}

void Pooler::redirect(Address database) {
  database_ = std::move(database);
  write_config();
  console("RELOAD");
  console("WAIT_CLOSE");
}

Command Pooler::prepare_launch() {
  write_config();
  return {{source_dir() / "scripts/db-server", "run", "pgbouncer", folder().path()}};
}

bool Pooler::ready() const { return static_cast<bool>(connect_to(port_.number())); }

// Later lines override the example's.
void Pooler::write_config() const {
  const std::string example = read_file(source_dir() / "examples/drivers/pgbouncer.ini");
  write_file(folder() / "pgbouncer.ini",
             fmt::format("[databases]\n{} = host=127.0.0.1 port={} dbname={}\n{}"
                         "listen_port = {}\ndefault_pool_size = {}\nadmin_users = {}\n{}\n",
                         address_.database, database_.port, database_.database,
                         example.substr(example.find("[pgbouncer]")), address_.port, pool_size_,
                         address_.user, settings_));
}

Rows Pooler::console(const std::string& command) const {
  Address console = address_;
  console.database = "pgbouncer";
  return PostgresSession(console).exec(command);
}

}  // namespace tmd::test
