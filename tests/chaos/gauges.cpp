#include "tests/chaos/gauges.hpp"

#include <fmt/format.h>
#include <sys/socket.h>

#include "tests/chaos/levels.hpp"

namespace tmd::test {
namespace {

double megabytes_at(const std::filesystem::path& file) {
  return static_cast<double>(std::filesystem::file_size(file)) / (1 << 20);
}

}  // namespace

Gauges::Gauges(const Town& town, std::chrono::steady_clock::time_point from)
    : town_(town), reader_([this, from](const std::stop_token& stop) {
        for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::seconds(3))) {
          if (std::chrono::steady_clock::now() < from) continue;
          try {
            read_log();
            for (std::size_t i = 0; i < town_.offices.size(); ++i) read_daemon(i);
            read_tables();
          } catch (const std::runtime_error&) {
            continue;  // something is down
          }
        }
      }) {}

Findings Gauges::close() {
  reader_ = {};
  Findings findings;
  fmt::print("\n| Median of | The third quarter | The last quarter |\n|---|--:|--:|\n");
  for (const auto& [name, series] : series_) {
    const Levels levels(series.readings);
    fmt::print("| {} | {:.1f} | {:.1f} |\n", name, levels.earlier, levels.later);
    if (levels.grow(series.noise)) findings.push_back(name + " has not levelled off");
  }
  return findings;
}

void Gauges::note(const std::string& name, double noise, double reading) {
  series_.try_emplace(name, Series{noise}).first->second.readings.push_back(reading);
}

// Its Process belongs to another thread, so the socket tells its id.
void Gauges::read_daemon(std::size_t number) {
  ucred peer{};
  socklen_t size = sizeof peer;
  const Descriptor socket = connect_to(town_.offices[number].daemon.socket());
  checked(::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size), "getsockopt");
  const std::filesystem::directory_iterator files(fmt::format("/proc/{}/fd", peer.pid));
  note(fmt::format("tmd{}, descriptors", number), 5,
       static_cast<double>(std::distance(begin(files), end(files))));
  note(fmt::format("tmd{}, resident MB", number), 0, megabytes(peer.pid, "VmRSS:"));
}

// The audit trail is in it, and is never pruned.
void Gauges::read_log() {
  note("the log, MB", 0.5,
       megabytes_at(town_.etcd ? town_.etcd->members[0].folder() / "data/member/snap/db"
                               : town_.offices[0].daemon.data_dir() / "decisions.db"));
}

void Gauges::read_tables() {
  for (const Address& database : {town_.bank.orders, town_.bank.stock}) {
    const auto session = connect(database);
    for (const std::string& table :
         session->column("SELECT table_name FROM information_schema.tables "
                         "WHERE table_name LIKE 'tmd\\_%'")) {
      note(fmt::format("rows of {}.{}", database.database, table), 500,
           static_cast<double>(session->number("SELECT count(*) FROM " + table)));
    }
  }
}

}  // namespace tmd::test
