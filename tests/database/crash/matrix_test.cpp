// tests/database/crash/matrix_test.cpp: each fault, at each step of each commit path.
//
// A server takes seconds to restart, so one fault strikes all the steps at once: each has a client
// and an account of its own. steps.cpp has the rows of the matrix, and kFaults the columns.
#include <algorithm>
#include <array>
#include <csignal>
#include <iostream>
#include <list>

#include "tests/database/crash/cell.hpp"
#include "tests/fixtures/servers.hpp"

namespace tmd::test {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;
using testing::IsEmpty;
using Standing = Step::Standing;

enum Victim : unsigned { kNobody = 0, kClient = 1, kDaemon = 2, kPostgres = 4, kMysql = 8 };

struct Fault {
  const char* name;
  unsigned victims;
  bool pause;                 // until the others' timeouts have passed; or else a kill
  std::set<Wire> lost_wires;  // what is held up on these never arrives

  bool hits(Victim victim) const { return (victims & victim) != 0; }
};

std::ostream& operator<<(std::ostream& out, const Fault& fault) { return out << fault.name; }

const std::set<Wire> kAllWires{Wire::Orders, Wire::Stock, Wire::Daemon};

const std::vector<Fault> kFaults{
    {"ClientKilled", kClient, false, kAllWires},
    {"ClientPaused", kClient, true, {}},
    {"DaemonKilled", kDaemon, false, {Wire::Daemon}},
    {"DaemonPaused", kDaemon, true, {}},
    {"PostgresKilled", kPostgres, false, {Wire::Orders}},
    {"PostgresPaused", kPostgres, true, {}},
    {"MysqlKilled", kMysql, false, {Wire::Stock}},
    {"MysqlPaused", kMysql, true, {}},
    {"ConnectionCut", kNobody, false, kAllWires},
    {"ClientAndDaemonKilled", kClient | kDaemon, false, kAllWires},
    {"EverythingKilled", kClient | kDaemon | kPostgres | kMysql, false, kAllWires},
};

// One column of the matrix, on a new bank.
class Column {
 public:
  Column(PostgresServer& postgres, MysqlServer& mysql, const Fault& fault, milliseconds timeout)
      : postgres_(postgres), mysql_(mysql), fault_(fault), timeout_(timeout) {
    stalled_.options.environment = {{"LD_PRELOAD", TMD_STALLED_SYNC},
                                    {"TMD_STALL_FLAG", stall_flag_}};
    for (Daemon* daemon : daemons_) daemon->start();
    for (const Path& path : all_paths()) {
      for (const Step& step : path.steps) {
        Errand errand = path.errand;
        errand.transfer.account = static_cast<int>(cells_.size()) + 1;
        errand.options = {.timeout = timeout, .patience = timeout};
        cells_.emplace_back(bank_, *daemons_.at(static_cast<int>(path.manager)), errand,
                            path.name + ": " + step.name, step);
      }
    }
    EXPECT_LE(cells_.size(), kAccounts);
    testing::Test::RecordProperty("cells", static_cast<int>(cells_.size()));
  }

  ~Column() {
    if (!testing::Test::HasFailure()) return;
    for (const Cell& cell : cells_) std::cout << cell.id() << " is " << cell.name << '\n';
    for (const Daemon* daemon : daemons_) std::cout << "--- tmd's log\n" << daemon->log();
  }

  // Returns the cells that were not at their step in time.
  std::vector<std::string> line_up() {
    EXPECT_THAT(await([](Cell& cell) { return cell.before_begin.reached(); }), IsEmpty());
    const auto end = std::chrono::steady_clock::now() + std::min(timeout_, kPatience);
    const auto left = [&] {
      return std::chrono::ceil<milliseconds>(end - std::chrono::steady_clock::now());
    };
    for (Cell& cell : cells_) cell.before_begin.open();
    const auto has_worked = [](Cell& cell) {
      return (cell.step.standing == Standing::Working ? cell.at_step : cell.before_commit)
          .reached();
    };
    await(has_worked, left());

    // Or the daemons would soon finish the work of the clients that stand still after a grant.
    daemons_to_postgres_.hold();
    daemons_to_mysql_.hold();
    std::filesystem::create_directory(stall_flag_.parent_path());
    for (Cell& cell : cells_) cell.before_commit.open();
    await([](Cell& cell) { return cell.at_step.reached(); }, left());

    std::vector<std::string> late;
    std::ignore = eventually([&] { return (late = not_at_their_step()).empty(); }, left());
    if (!eventually([&] { return exists(stall_flag_); }, left())) late.emplace_back("the log");
    // MariaDB shows a commit before it is durable.
    const std::string running =
        "SELECT 1 FROM information_schema.processlist WHERE info LIKE 'XA%'";
    EXPECT_TRUE(eventually([&] { return mysql_.exec(running).empty(); }));
    return late;
  }

  void strike() {
    for (Service* service : struck_services()) fault_.pause ? service->pause() : service->kill();
    if (fault_.hits(kClient)) {
      for (Cell& cell : cells_) cell.client().signal(fault_.pause ? SIGSTOP : SIGKILL);
      const auto halted = [](Cell& c) { return c.client().paused() || !c.client().running(); };
      EXPECT_THAT(await(halted), IsEmpty());
    }
    daemons_to_postgres_.heal();
    daemons_to_mysql_.heal();
    std::filesystem::rename(stall_flag_.parent_path(), stalled_.folder() / "over");

    const bool clients_paused = fault_.pause && fault_.hits(kClient);
    if (clients_paused) expect_no_leftovers("while the clients are paused");
    for (Cell& cell : cells_) cell.at_step.open(fault_.lost_wires);
    if (clients_paused) {
      for (Cell& cell : cells_) cell.client().signal(SIGCONT);
    } else if (fault_.pause) {
      // commit() gives up on a server that hangs. The application's own statements do not.
      const auto free = [](Cell& c) {
        return c.step.standing == Standing::Working || c.answered();
      };
      EXPECT_THAT(await(free, 3 * timeout_ + kPatience), IsEmpty()) << "hang with the server";
    }
    for (Service* service : struck_services()) fault_.pause ? service->resume() : service->start();
  }

  void check(bool all_at_their_step) {
    if (clients_survive()) {
      EXPECT_THAT(await([](Cell& cell) { return cell.answered(); }), IsEmpty()) << "got no answer";
    }
    expect_no_leftovers("in the end");

    Testimony testimony;
    for (const Daemon* daemon : daemons_) {
      Testimony part;
      for (Cell& cell : cells_) {
        if (&cell.daemon == daemon) hear(part, cell.client().out());
      }
      inquire_about_all(part, daemon->socket());
      testimony.merge(part);
      EXPECT_FALSE(daemon->crashed());
    }
    const Books books = read_books(bank_);
    EXPECT_THAT(audit(testimony, books), IsEmpty());
    if (!all_at_their_step) return;
    for (Cell& cell : cells_) check(cell, testimony.at(cell.id()), books.mention(cell.id()));
  }

 private:
  // The audit has found all answers true. They must also be the ones that the step calls for.
  void check(Cell& cell, const History& history, bool committed) const {
    SCOPED_TRACE(cell.name);
    const Standing standing = cell.step.standing;
    EXPECT_EQ(cell.client().running(), clients_survive()) << cell.client().err();
    if (standing == Standing::Committed) {
      EXPECT_TRUE(committed);
    } else if (standing == Standing::Refused ||
               (fault_.victims == kClient && standing != Standing::Deciding)) {
      EXPECT_FALSE(committed);
    }
    const bool daemon_forgot = fault_.hits(kDaemon) && !fault_.pause;
    if (!daemon_forgot && standing != Standing::Working) {
      EXPECT_NE(history.inquiries.back(), Outcome::Unknown);
    }
  }

  // Returns the cells that are still not so.
  std::vector<std::string> await(const std::function<bool(Cell&)>& condition,
                                 milliseconds patience = kPatience) {
    const auto end = std::chrono::steady_clock::now() + patience;
    std::vector<std::string> failing;
    for (Cell& cell : cells_) {
      const auto left = std::chrono::ceil<milliseconds>(end - std::chrono::steady_clock::now());
      if (!eventually([&] { return condition(cell); }, left)) failing.push_back(cell.name);
    }
    return failing;
  }

  std::vector<std::string> not_at_their_step() const {
    const std::vector<std::string> prepared = bank_.prepared();
    const Books books = read_books(bank_);
    std::vector<std::string> names;
    for (const Cell& cell : cells_) {
      if (!cell.at_step.reached() || !cell.shown_by(prepared, books)) names.push_back(cell.name);
    }
    return names;
  }

  void expect_no_leftovers(const char* when) const {
    for (const Daemon* daemon : daemons_) {
      Findings found;
      const milliseconds patience =
          testing::Test::HasFailure() ? 0ms : kPatience + (fault_.pause ? timeout_ : 0ms);
      std::ignore = eventually([&] { return (found = leftovers(bank_, daemon->socket())).empty(); },
                               patience);
      EXPECT_THAT(found, IsEmpty()) << when;
    }
  }

  std::vector<Service*> struck_services() {
    std::vector<Service*> services;
    if (fault_.hits(kDaemon)) services.assign(daemons_.begin(), daemons_.end());
    if (fault_.hits(kPostgres)) services.push_back(&postgres_);
    if (fault_.hits(kMysql)) services.push_back(&mysql_);
    return services;
  }

  bool clients_survive() const { return fault_.pause || !fault_.hits(kClient); }

  DaemonOptions daemon_options(bool overlap) const {
    return with_all_routes(bank_.orders.via(daemons_to_postgres_.port()),
                           bank_.stock.via(daemons_to_mysql_.port()), overlap);
  }

  PostgresServer& postgres_;
  MysqlServer& mysql_;
  const Fault& fault_;
  milliseconds timeout_;
  Bank bank_{postgres_, mysql_};
  Proxy daemons_to_postgres_{postgres_.port()};
  Proxy daemons_to_mysql_{mysql_.port()};
  Daemon overlapped_{daemon_options(true)};
  Daemon classic_{daemon_options(false)};
  Daemon stalled_{daemon_options(true)};
  std::array<Daemon*, 3> daemons_{&overlapped_, &classic_, &stalled_};  // by Manager
  std::filesystem::path stall_flag_ = stalled_.folder() / "stall/flag";
  std::list<Cell> cells_;
};

class CrashMatrix : public ServersTest, public testing::WithParamInterface<Fault> {};

// Recovery from a kill must not need the timeout. A pause lasts until the timeout has passed, so it
// is short at first, and doubles if the machine was too busy to line up the cells within it.
TEST_P(CrashMatrix, AtEveryStepOfEveryPath) {
  for (milliseconds timeout = GetParam().pause ? 2s : 10min;; timeout *= 2) {
    Column column(postgres, mysql, GetParam(), timeout);
    const std::vector<std::string> late = column.line_up();
    column.strike();
    column.check(late.empty());
    if (late.empty() || HasFailure()) return;
    ASSERT_LT(timeout, kPatience) << "never reached their step: " << testing::PrintToString(late);
  }
}

INSTANTIATE_TEST_SUITE_P(, CrashMatrix, testing::ValuesIn(kFaults),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace tmd::test
