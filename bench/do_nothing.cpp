#include "bench/do_nothing.hpp"

#include <array>
#include <memory>

#include <tmd/postgres.hpp>

#include "bench/methods.hpp"

namespace tmd::bench {
namespace {

constexpr std::array kIdleResources{"first", "second"};

using Recording = std::vector<std::vector<Result>>;  // a server's replies to one transaction

// Records a real connection's replies, or without one plays them back.
class Tape final : public PipelinedConnection {
 public:
  explicit Tape(Recording& recording, std::unique_ptr<PipelinedConnection> real = nullptr)
      : recording_(recording), real_(std::move(real)) {}

  Dialect dialect() const override { return Dialect::PostgreSQL; }
  State state() const override { return State::Idle; }
  void close() noexcept override {}

  void send(std::span<const std::string> statements) override {
    if (real_) real_->send(statements);
  }

  std::vector<Result> receive(Deadline deadline) override {
    return real_ ? recording_.emplace_back(real_->receive(deadline)) : recording_.at(played_++);
  }

 private:
  Recording& recording_;
  std::unique_ptr<PipelinedConnection> real_;
  std::size_t played_ = 0;
};

}  // namespace

std::vector<test::DaemonResource> do_nothing_resources(const Arena& arena) {
  return {{kIdleResources[0], arena.orders.url(), "witness = false"},
          {kIdleResources[1], arena.orders.url(), "witness = false"}};
}

// The daemon checks a connection at its first use, so the first transaction is a real one.
Runner do_nothing(Arena& arena, const test::Daemon& daemon) {
  const Client client(daemon.socket());
  std::array<Recording, 2> recordings;
  Transaction real = client.begin();
  for (const int n : {0, 1}) {
    real.enlist(
        kIdleResources[n],
        std::make_unique<Tape>(recordings[n], Driver<PGconn>::borrow(arena.desk(n).orders.get())));
  }
  real.commit();

  return threads([=](int) -> Method {
    return [client, recordings = recordings](int) mutable {
      Transaction tx = client.begin();
      for (const int n : {0, 1})
        tx.enlist(kIdleResources[n], std::make_unique<Tape>(recordings[n]));
      return timed_commit(tx);
    };
  });
}

}  // namespace tmd::bench
