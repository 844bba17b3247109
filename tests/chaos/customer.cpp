#include "tests/chaos/customer.hpp"

#include <deque>
#include <sstream>
#include <thread>

#include "tests/chaos/clerk.hpp"
#include "tests/chaos/dice.hpp"
#include "tests/chaos/testimony.hpp"

namespace tmd::test {
namespace {

using namespace std::chrono_literals;

constexpr int kHotAccounts = 2;
constexpr std::size_t kRemembered = 20;

Assignment read_assignment(std::istream& input) {
  Assignment assignment;
  input.exceptions(std::ios::failbit);
  input >> assignment.seed >> assignment.socket >> assignment.closing_sign;
  for (Address* address : {&assignment.orders, &assignment.stock}) {
    input >> address->port >> address->user >> address->password >> address->database;
  }
  return assignment;
}

// A customer idles inside the commit and not between transfers, so that most faults find it there.
Hooks dawdling(Dice& dice) {
  const auto dawdle = [&dice] {
    return [pause = dice.up_to(6ms)] { std::this_thread::sleep_for(pause); };  // on any thread
  };
  return {before("PREPARE", dawdle()), after("PREPARE", dawdle()), before("COMMIT", dawdle()),
          after("COMMIT", dawdle()), before("ROLLBACK", dawdle())};
}

Errand random_errand(Dice& dice) {
  Errand errand{.route = dice.percent(40) ? &kTwoPhase : dice.one_of(kRoutes),
                .until = dice.percent(20) ? Until::Durable : Until::Visible,
                .transfer = {dice.between(1, dice.percent(5) ? kHotAccounts : kAccounts),
                             dice.between(1, 100)},
                .options = {.timeout = dice.percent(5) ? dice.up_to(60ms) : kUsualTimeout,
                            .patience = dice.percent(20) ? dice.up_to(100ms) : kUsualTimeout},
                .hooks = dawdling(dice),
                .parts_leave = dice.percent(10)};
  // So that a snapshot can tell the entries that must have a counterpart.
  const bool alone = errand.route->orders.writes != errand.route->stock.writes;
  errand.transfer.amount = 2 * errand.transfer.amount + (alone ? 1 : 0);
  if (dice.percent(8)) {
    errand.ending = dice.percent(50) ? Errand::Ending::Rollback : Errand::Ending::CommitAfterError;
  }
  return errand;
}

}  // namespace

std::string written(const Assignment& assignment) {
  std::ostringstream text;
  text << assignment.seed << ' ' << assignment.socket << ' ' << assignment.closing_sign << '\n';
  for (const Address& address : {assignment.orders, assignment.stock}) {
    text << address.port << ' ' << address.user << ' ' << address.password << ' '
         << address.database << '\n';
  }
  return text.str();
}

void be_customer(std::istream& input) {
  const Assignment assignment = read_assignment(input);
  Dice dice(assignment.seed);
  const Client client(assignment.socket);
  Clerk clerk(client, assignment.orders, assignment.stock,
              dice.percent(25) ? MysqlDriver::Connector : MysqlDriver::C);
  std::deque<std::string> recent;
  while (!std::filesystem::exists(assignment.closing_sign)) {
    try {
      recent.push_back(clerk.run(random_errand(dice)));
      if (recent.size() > kRemembered) recent.pop_front();
      if (dice.percent(30)) {
        const std::string& id = dice.percent(50) ? recent.back() : dice.one_of(recent);
        testify_inquiry(id, client.outcome(id));
      }
    } catch (const SqlError&) {
      std::this_thread::sleep_for(100ms);  // a database is down
    } catch (const Unavailable&) {
      // The client has already waited for the daemon.
    }
  }
}

}  // namespace tmd::test
