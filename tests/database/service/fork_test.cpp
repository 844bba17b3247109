// An application that forks its workers, over each kind of socket.
#include <sys/wait.h>
#include <unistd.h>

#include <iostream>
#include <set>
#include <sstream>
#include <thread>

#include "tests/database/service/service.hpp"
#include "tests/fixtures/checks.hpp"

namespace tmd::test {
namespace {

// Unlike a Process, it inherits every descriptor, and may outlive its parent.
pid_t fork_worker(const std::function<void()>& body) {
  const pid_t worker = checked(::fork(), "fork");
  if (worker != 0) return worker;
  ::alarm(static_cast<unsigned>(3 * kPatience / std::chrono::seconds(1)));
  try {
    body();
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    ::_exit(1);
  }
  ::_exit(0);
}

void join_worker(pid_t worker) {
  int status = 0;
  ::waitpid(worker, &status, 0);
  if (status != 0) throw std::runtime_error("a worker failed");
}

class Forking : public ServiceTest, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "unix") return start();
    options_.tls = authority_.issue("shop");
    start(tls_settings(authority_.issue("tmd")));
  }

  Client new_client() const {
    return Client(GetParam() == "unix" ? daemon.socket().string() : address("tls"), options_);
  }

  // The distinct ids that it has printed, once it has ended well.
  static std::set<std::string> ids_of(const Process& application) {
    EXPECT_EQ(application.wait(), 0) << application.err();
    std::istringstream out(application.out());
    return {std::istream_iterator<std::string>(out), {}};
  }

 private:
  ClientOptions options_;
};
INSTANTIATE_TEST_SUITE_P(, Forking, testing::Values("unix", "tls"),
                         [](const auto& run) { return run.param; });

TEST_P(Forking, GivesTheChildItsOwnIdsAndLeavesTheParentsTransactionsAlone) {
  const Process application([&] {
    const Client shared = new_client();
    Teller first(bank);
    Teller second(bank);
    std::optional<Transaction> open = shared.begin();
    std::optional<Transaction> finishing = shared.begin();
    first.stage(*open);
    second.stage(*finishing, {.account = 2});
    finishing->commit(Until::Durable);
    std::cout << Teller(bank).transfer(shared, {.account = 3}).id << std::endl;  // now it is idle

    join_worker(fork_worker([&] {
      thrown<UsageError>([&] { open->commit(); });
      thrown<UsageError>([&] { open->rollback(); });
      thrown<UsageError>([&] { first.enlist(*open); });
      thrown<UsageError>([&] { finishing->finish(); });
      open.reset();
      finishing.reset();
      std::cout << Teller(bank).transfer(shared, {.account = 4}).id << std::endl;
    }));

    std::cout << open->commit().id << '\n' << finishing->finish().id << '\n';
    std::cout << first.transfer(shared).id << '\n' << second.transfer(shared).id << std::endl;
  });
  const std::set<std::string> ids = ids_of(application);
  EXPECT_EQ(ids.size(), 6);
  for (const std::string& id : ids) expect_committed(id);
}

TEST_P(Forking, AChildThatLeavesRunByAnExceptionRollsNothingBack) {
  const Process application([&] {
    Teller own(bank);
    const auto body = [&](Transaction& tx) {
      own.stage(tx);
      const pid_t worker = checked(::fork(), "fork");
      if (worker == 0) throw std::out_of_range("in the child");
      join_worker(worker);
    };
    try {
      std::cout << new_client().run(body).id << std::endl;
    } catch (const std::out_of_range&) {
      ::_exit(0);
    }
  });
  const std::set<std::string> ids = ids_of(application);
  ASSERT_EQ(ids.size(), 1);
  expect_committed(*ids.begin());
}

// The child never calls the library, and it keeps its copies of the database connections.
TEST_P(Forking, AChildDoesNotHideItsParentsDeath) {
  const TempDir while_the_test_runs;
  const Process application([&] {
    const Client shared = new_client();
    Teller own(bank);
    Transaction tx = shared.begin({.timeout = std::chrono::hours(1)});
    own.stage(tx);
    shared.begin();  // leaves an idle session
    std::cout << tx.id() << std::flush;
    fork_worker([&] {
      while (std::filesystem::exists(while_the_test_runs / ".")) ::usleep(20'000);
    });
    kill_self();
  });
  ASSERT_GT(application.wait(), kSignalled) << application.err();
  EXPECT_TRUE(metric_becomes("tmd_connections", 0));
  EXPECT_TRUE(eventually([&] { return !is_locked(bank.orders) && !is_locked(bank.stock); }));
  expect_rolled_back(application.out());
}

TEST_P(Forking, TheClientWorksInTheChildWhateverOtherThreadsWereDoing) {
  constexpr int kWorkers = 60;
  const Process application([&] {
    const Client shared = new_client();
    const std::jthread pooling([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) shared.begin();
    });
    const std::jthread connecting([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) new_client().begin();
    });
    for (int made = 0; made < kWorkers; ++made) {
      join_worker(fork_worker([&] { std::cout << shared.begin().commit().id << std::endl; }));
    }
  });
  EXPECT_EQ(ids_of(application).size(), kWorkers);
}

}  // namespace
}  // namespace tmd::test
