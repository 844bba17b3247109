#include "tests/chaos/sagas.hpp"

#include <fmt/format.h>

#include <atomic>
#include <mutex>
#include <thread>

#include <tmd/guard.hpp>
#include <tmd/mysql.hpp>

#include "tests/chaos/saga_audit.hpp"
#include "tests/support/receiver.hpp"

namespace tmd::test {
namespace {

using namespace std::chrono_literals;

constexpr int kStarters = 16;
constexpr auto kServiceTimeout = 1000ms;

struct Leg {
  char name;
  std::string place;  // a resource, or "shop"
  std::vector<std::string> calls;
  bool pivot = false;
};

struct Script {
  std::string name;
  std::vector<Leg> legs;
};

const std::vector<std::string> kUndoable{"action", "compensation"};
const std::vector<std::string> kTentative{"action", "compensation", "confirm"};
const std::array<Script, 2> kScripts{
    Script{"plain",
           {{'a', "stock", kTentative}, {'b', "orders", kUndoable}, {'c', "stock", {"action"}}}},
    Script{"mixed",
           {{'a', "orders", kUndoable},
            {'b', "shop", kTentative},
            {'c', "shop", {"action"}, true},
            {'d', "stock", {"action"}}}}};

// An action fails if the input's "doom" names it.
std::string toml_of(const Script& script) {
  std::string text = fmt::format(
      "[sagas.{}]\ndeadline_seconds = 4\nattempts = 1000000\nmax_backoff_ms = 500\n", script.name);
  for (const Leg& leg : script.legs) {
    const bool http = leg.place == "shop";
    text += fmt::format("[[sagas.{}.steps]]\nname = '{}'\n{} = '{}'\npivot = {}\n", script.name,
                        leg.name, http ? "service" : "resource", leg.place, leg.pivot);
    for (const std::string& call : leg.calls) {
      text += http ? fmt::format("{} = 'POST /{{doom}}'\n", call)
                   : fmt::format(
                         "{1} = {{ rows = 1, sql = \"INSERT INTO deeds SELECT :saga.key, "
                         "'{0}.{1}' FROM (SELECT 1) one WHERE :doom <> '{0}.{1}'\" }}\n",
                         leg.name, call);
    }
  }
  return text;
}

Deeds whole_of(const Script& script) {
  Deeds whole;
  for (const Leg& leg : script.legs) {
    for (const std::string& call : leg.calls) {
      if (call != "compensation") whole.insert(fmt::format("{}.{}", leg.name, call));
    }
  }
  return whole;
}

class Sagas final : public Workload {
  using Steady = std::chrono::steady_clock;

 public:
  Sagas(const Bank& bank, std::uint32_t seed, int count, Span span)
      : bank_(bank), dice_(seed), span_(span), orders_(count) {
    for (const Address& database : {bank.orders, bank.stock}) {
      connect(database)->exec("CREATE TABLE deeds (saga VARCHAR(16), deed VARCHAR(16))");
    }
    Guard(MysqlSession(bank.stock).get()).create_table();
    for (Order& order : orders_) {
      order.script = &dice_.one_of(kScripts);
      if (dice_.percent(30)) order.doom = fmt::format("{:c}.action", 'a' + dice_.between(0, 2));
    }
  }

  std::string settings() const override {
    return fmt::format("[services.shop]\nurl = '{}'\ntimeout_ms = {}\n", shop_.url(),
                       kServiceTimeout.count()) +
           toml_of(kScripts[0]) + toml_of(kScripts[1]);
  }

  void start(const std::string& addresses) override {
    addresses_ = addresses;
    began_ = Steady::now();
    for (int number = 0; number < kStarters; ++number) {
      threads_.emplace_back([this](const std::stop_token& stop) { start_sagas(stop); });
    }
    threads_.emplace_back([this](const std::stop_token& stop) { collect_ends(stop); });
  }

  std::vector<Plague> plagues() override {
    const auto close_shop = [this](Dice& dice) {
      shop_.stop();
      std::this_thread::sleep_for(dice.up_to(1500ms));
      shop_.start();
      return "sagas' service down";
    };
    const auto abort_one = [this](Dice&) {
      const std::size_t last = std::clamp<std::size_t>(taken_, 1, orders_.size()) - 1;
      run({{built_program("tmctl"), "--socket", addresses_, "saga", "abort",
            orders_[last].script->name, "--key", std::to_string(last), "--yes", "--reason",
            "chaos"}});
      return "saga told to abort";
    };
    return {{20s, close_shop}, {2s, abort_one}};
  }

  bool done() const override { return started_ == orders_.size(); }

  Findings close() override {
    threads_.clear();
    Findings findings;
    const Client client(addresses_);
    const auto deadline = Steady::now() + 2 * kPatience;
    while (ends_.size() < orders_.size()) {
      ends_.push_back(
          next_end(client, std::chrono::ceil<std::chrono::milliseconds>(deadline - Steady::now())));
    }
    shop_.stop();  // which waits for the requests that are still stalling

    std::map<std::string, Deeds> deeds = all_deeds();
    std::map<std::string, int> counts;
    for (std::size_t i = 0; i < orders_.size(); ++i) {
      const std::string finding = judge(orders_[i], ends_[i], deeds[std::to_string(i)]);
      if (!finding.empty()) findings.push_back(fmt::format("saga {} {}", i, finding));
      if (ends_[i]) ++counts[ending_of(*ends_[i])];
    }
    fmt::print("\n| Sagas | Count |\n|---|--:|\n");
    for (const auto& [ending, count] : counts) fmt::print("| {} | {} |\n", ending, count);
    fmt::print("| all | {} |\n", orders_.size());
    if (counts.size() < 2) findings.emplace_back("the sagas did not both complete and compensate");
    return findings;
  }

 private:
  struct Order {
    const Script* script = nullptr;
    std::string doom = "none";
    std::optional<Saga::State> told;
  };

  void start_sagas(const std::stop_token& stop) {
    const Client client(addresses_, {.connect_timeout = 200ms});
    for (std::size_t number = taken_++; number < orders_.size(); number = taken_++) {
      Order& order = orders_[number];
      const auto due = began_ + Steady::duration(span_.time) * number / orders_.size();
      while (Steady::now() < due || !try_start(client, number, order)) {
        if (stop.stop_requested()) return;
        std::this_thread::sleep_for(20ms);
      }
      ++started_;
    }
  }

  // While the daemon still remembers them.
  void collect_ends(const std::stop_token& stop) {
    const Client client(addresses_, {.connect_timeout = 200ms});
    while (!stop.stop_requested() && ends_.size() < orders_.size()) {
      try {
        if (std::optional<Saga> end = next_end(client, 500ms); end && end->ended()) {
          ends_.push_back(std::move(end));
        } else {
          std::this_thread::sleep_for(200ms);
        }
      } catch (const Error&) {
        std::this_thread::sleep_for(200ms);
      }
    }
  }

  std::optional<Saga> next_end(const Client& client, std::chrono::milliseconds wait) const {
    return client.saga(orders_[ends_.size()].script->name, std::to_string(ends_.size()),
                       {.wait = wait});
  }

  static bool try_start(const Client& client, std::size_t number, Order& order) try {
    const Saga saga = client.start_saga(order.script->name, std::to_string(number),
                                        fmt::format(R"({{"doom": "{}"}})", order.doom),
                                        {.wait = 500ms, .patience = 1s});
    if (saga.ended()) order.told = saga.state;
    return true;
  } catch (const Error&) {
    return false;
  }

  Receiver::Reply serve(const Receiver::Request& request) {
    const int luck = roll();
    if (luck == 1) return {503};
    if (luck == 2) std::this_thread::sleep_for(kServiceTimeout * 3 / 2);
    const std::string deed = request.header("tmd-step") + '.' + request.header("tmd-call");
    thread_local std::optional<MysqlSession> session;
    try {
      if (!session) session.emplace(bank_.stock);
      const Guarded call = Guard(session->get(), {.keep = span_.retention})
                               .step(request.header("idempotency-key"), [&] {
                                 session->exec(fmt::format("INSERT INTO deeds VALUES ('{}', '{}')",
                                                           request.header("tmd-key"), deed));
                                 if (request.target == '/' + deed) throw Refusal("it is doomed");
                                 return "";
                               });
      return {luck == 3 ? Receiver::Reply::kHangUp : luck == 4 ? 500 : call.http_status()};
    } catch (const std::runtime_error&) {
      session.reset();
      return {500};
    }
  }

  int roll() {
    const std::scoped_lock lock(mutex_);
    return dice_.between(1, 50);
  }

  std::map<std::string, Deeds> all_deeds() const {
    std::map<std::string, Deeds> deeds;
    for (const Address& database : {bank_.orders, bank_.stock}) {
      for (const auto& row : connect(database)->exec("SELECT saga, deed FROM deeds")) {
        deeds[row[0]].insert(row[1]);
      }
    }
    return deeds;
  }

  static std::string judge(const Order& order, const std::optional<Saga>& end, const Deeds& deeds) {
    if (!end) return "was started, and is not known";
    if (!end->ended()) return fmt::format("has not ended, at step {}: {}", end->step, end->trouble);
    if (order.told.value_or(end->state) != end->state) return "was told to have ended otherwise";
    return audit_saga(end->state == Saga::State::Completed, deeds, whole_of(*order.script));
  }

  static std::string ending_of(const Saga& saga) {
    if (saga.state == Saga::State::Completed) return "completed";
    return saga.reason.starts_with("its deadline")  ? "compensated at the deadline"
           : saga.reason.starts_with("an operator") ? "compensated after an abort"
                                                    : "compensated after a failure";
  }

  const Bank& bank_;
  std::mutex mutex_;
  Dice dice_;
  const Span span_;
  std::vector<Order> orders_;
  std::vector<std::optional<Saga>> ends_;  // of the first orders
  Receiver shop_{[this](const Receiver::Request& request) { return serve(request); }};

  std::string addresses_;
  Steady::time_point began_;
  std::atomic<std::size_t> taken_ = 0;
  std::atomic<std::size_t> started_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace

Workload::Maker saga_workload(int count, Span span) {
  return [=](const Bank& bank, std::uint32_t seed) {
    return std::make_unique<Sagas>(bank, seed, count, span);
  };
}

}  // namespace tmd::test
