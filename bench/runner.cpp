#include "bench/runner.hpp"

#include <sys/stat.h>

#include <fstream>
#include <future>
#include <iterator>
#include <memory>
#include <random>
#include <sstream>

#include "bench/figures.hpp"

namespace tmd::bench {
namespace {

std::vector<double> repeat(const Method& method, const Load& load, Clock::time_point start) {
  std::minstd_rand random(std::random_device{}());
  std::uniform_int_distribution row(1, load.rows);
  std::vector<double> commits;
  while (true) {
    const double commit_ms = method(row(random));
    const auto now = Clock::now();
    if (now >= start + load.length) return commits;
    if (now >= start) commits.push_back(commit_ms);
  }
}

class Outsider {
 public:
  explicit Outsider(const test::Command& command)
      : process_(redirected(command)), loads_(folder_ / "in"), times_(folder_ / "out") {}

  std::vector<double> run(const Load& load) {
    loads_ << load.clients << ' ' << load.rows << ' ' << load.warm_up().count() << ' '
           << load.length.count() << std::endl;
    std::string line;
    if (!std::getline(times_, line)) {
      throw std::runtime_error("a contender ended early: " + process_.err());
    }
    std::istringstream times(line);
    return {std::istream_iterator<double>(times), {}};
  }

 private:
  test::Command redirected(test::Command command) const {
    for (const char* pipe : {"in", "out"}) {
      test::checked(::mkfifo((folder_ / pipe).c_str(), S_IRUSR | S_IWUSR), "mkfifo");
    }
    command.arguments.insert(command.arguments.begin(),
                             {"sh", "-c", R"(exec "$@" <"$0/in" >"$0/out")", folder_.path()});
    return command;
  }

  test::TempDir folder_;
  test::Process process_;
  std::ofstream loads_;
  std::ifstream times_;
};

}  // namespace

Runner threads(std::function<Method(int)> equip) {
  return [equip = std::move(equip),
          methods = std::make_shared<std::vector<Method>>()](const Load& load) {
    while (std::ssize(*methods) < load.clients) {
      methods->push_back(equip(static_cast<int>(methods->size())));
    }
    const auto start = Clock::now() + load.warm_up();
    std::vector<std::future<std::vector<double>>> clients(load.clients);
    for (int n = 0; n < load.clients; ++n) {
      clients[n] = std::async(std::launch::async, repeat, std::cref((*methods)[n]), load, start);
    }
    std::vector<double> commits;
    for (auto& client : clients) std::ranges::copy(client.get(), std::back_inserter(commits));
    return commits;
  };
}

Runner outsider(const Arena& arena, test::Command command) {
  command.environment.insert(arena.environment.begin(), arena.environment.end());
  command.environment.insert(
      {{"ORDERS_URL", arena.orders.url()}, {"STOCK_URL", arena.stock.url()}});
  return [process = std::make_shared<Outsider>(command)](const Load& load) {
    return process->run(load);
  };
}

}  // namespace tmd::bench
