#include "tests/chaos/addressee.hpp"

#include <fmt/format.h>

#include <csignal>
#include <map>
#include <thread>

#include <tmd/inbox.hpp>

#include "tests/support/broker.hpp"
#include "tests/support/receiver.hpp"
#include "tests/support/teller.hpp"

namespace tmd::test {
namespace {

constexpr std::chrono::milliseconds kAddresseesPause{20};

std::chrono::seconds keep_ids{};  // set once, before any thread starts

// One connection to the database in which messages take effect.
class Desk {
 public:
  explicit Desk(const Address& database) : session_(connect(database)) {}

  void receive(const std::string& id, const std::string& topic, const std::string& key,
               const std::string& payload) {
    if (!inbox_.receive(id, [&] { enter(topic, key, payload); })) {
      fmt::print(stderr, "again by {}\n", topic);
    }
  }

  void prune() { inbox_.prune(); }

  std::size_t consume() {
    return inbox_.consume("inbox", [this](const InboxMessage& message) {
      enter(message.topic, message.key, message.payload);
    });
  }

 private:
  // A damaged payload becomes a letter that nobody has published.
  void enter(const std::string& topic, const std::string& key, const std::string& payload) {
    const Letter letter{key, std::atoll(payload.c_str())};
    session_->exec(fmt::format("INSERT INTO effects (topic, k, n) VALUES ('{}', '{}', {})", topic,
                               key, payload == payload_of(letter) ? letter.number : -1));
  }

  std::unique_ptr<Session> session_;
  Inbox inbox_{Guard([this] { return borrow(*session_); }, {.keep = keep_ids})};
};

// Begins anew after each failure of a server.
[[noreturn]] void persist(const std::function<void()>& work) {
  for (;; std::this_thread::sleep_for(kAddresseesPause)) {
    try {
      work();
    } catch (const std::runtime_error&) {
      continue;
    }
  }
}

void read_inbox(const Address& database) {
  for (Desk desk(database);;) {
    if (desk.consume() == 0) std::this_thread::sleep_for(kAddresseesPause);
  }
}

void prune_ids(const Address& database) {
  for (Desk desk(database);; std::this_thread::sleep_for(std::chrono::seconds(5))) desk.prune();
}

void read_queue(std::uint16_t port, const std::string& name, const Address& database) {
  Desk desk(database);
  Queue queue(port, name);
  while (const std::optional<Queue::Delivery> delivery = queue.next()) {
    desk.receive(delivery->id, delivery->type, delivery->key, delivery->body);
    queue.acknowledge(*delivery);
  }
}

Receiver::Reply take_request(const Receiver::Request& request, const Address& database) {
  thread_local std::map<std::string, Desk> desks;
  try {
    desks.try_emplace(request.target, database)
        .first->second.receive(request.header("idempotency-key"), request.header("tmd-topic"),
                               request.header("tmd-key"), request.body);
    return {};
  } catch (const std::runtime_error&) {
    desks.erase(request.target);
    return {503};
  }
}

}  // namespace

// A few are too large to come with their row.
std::string payload_of(const Letter& letter) {
  const std::size_t padding = letter.number % 97 == 0 ? 5000 : letter.number % 200;
  return fmt::format("{} {}", letter.number, std::string(padding, '.'));
}

Addressee::Addressee(const Bank& bank, std::uint16_t broker_port, std::chrono::seconds keep)
    : Service(SIGTERM), bank_(bank), broker_port_(broker_port), keep_(keep) {}

std::string Addressee::url(const std::string& resource) const {
  return fmt::format("http://127.0.0.1:{}/{}", port_.number(), resource);
}

Command Addressee::prepare_launch() {
  std::string input = fmt::format("{} {} {}", port_.number(), broker_port_, keep_.count());
  for (const Address& database : {bank_.orders, bank_.stock}) {
    input += fmt::format(" {} {} {} {}\n", database.port, database.user, database.password,
                         database.database);
  }
  return {.arguments = {built_program("chaos"), "--addressee"}, .input = input};
}

bool Addressee::ready() const { return static_cast<bool>(connect_to(port_.number())); }

void be_addressee(std::istream& input) {
  std::signal(SIGPIPE, SIG_IGN);
  std::uint16_t port = 0;
  std::uint16_t broker_port = 0;
  input.exceptions(std::ios::failbit);
  int keep = 0;
  input >> port >> broker_port >> keep;
  keep_ids = std::chrono::seconds(keep);
  std::map<std::string, Address> databases{{"orders", {Dialect::PostgreSQL}},
                                           {"stock", {Dialect::MySQL}}};
  std::vector<std::jthread> readers;
  for (auto& entry : databases) {
    Address& database = entry.second;
    input >> database.port >> database.user >> database.password >> database.database;
    readers.emplace_back(persist, [&] { read_inbox(database); });
    readers.emplace_back(persist, [&] { prune_ids(database); });
    readers.emplace_back(persist, [&] { read_queue(broker_port, entry.first, database); });
  }
  const Receiver receiver(
      [&](const Receiver::Request& request) {
        return take_request(request, databases.at(request.target.substr(1)));
      },
      {}, port);
  for (;;) ::pause();
}

}  // namespace tmd::test
