#include "tests/chaos/mail.hpp"

#include <fmt/format.h>

#include <atomic>
#include <thread>

#include <tmd/inbox.hpp>

#include "tests/chaos/addressee.hpp"
#include "tests/chaos/storm.hpp"
#include "tests/support/broker.hpp"
#include "tests/support/teller.hpp"

namespace tmd::test {
namespace {

using namespace std::chrono_literals;

constexpr int kPublishers = 3;
constexpr int kKeysOfAPublisher = 20;

class Mail final : public Workload {
  using Steady = std::chrono::steady_clock;

 public:
  Mail(const Bank& bank, std::uint32_t seed, int messages, Span span)
      : bank_(bank),
        seeds_(seed),
        messages_(messages),
        time_(span.time),
        retention_(span.retention) {
    for (const std::string& resource : kMailResources) {
      const auto session = connect(database(resource));
      const char* columns = "topic VARCHAR(8), k VARCHAR(16), n BIGINT";
      session->exec(fmt::format("CREATE TABLE published ({})", columns));
      session->exec(fmt::format("CREATE TABLE effects (id SERIAL PRIMARY KEY, {})", columns));
      Guard([&] { return borrow(*session); }).create_table();
      const Queue declared(broker_.port(), resource);
    }
    addressee_.start();
  }

  std::string settings() const override {
    std::string routes;
    for (const std::string& from : kMailResources) {
      const std::string& to = other_than(from);
      const std::array targets{
          fmt::format("'resource:{}'\nremember_seconds = {}", to, retention_.count()),
          fmt::format("'{}'\nconcurrency = 8", addressee_.url(to)),
          fmt::format("'{}'\nrouting_key = '{}'", broker_.url(), to)};
      for (std::size_t i = 0; i < targets.size(); ++i) {
        routes += fmt::format(
            "[outbox.{0}-{1}]\nfrom = '{0}'\ntopic = '{1}'\nmax_backoff_ms = 2000\nto = {2}\n",
            from, kMailTopics.at(i), targets.at(i));
      }
    }
    return routes;
  }

  void start(const std::string& addresses) override {
    addresses_ = addresses;
    began_ = Steady::now();
    for (int number = 0; number < kPublishers; ++number) {
      threads_.emplace_back([this, number, dice = Dice(seeds_.seed())](
                                const std::stop_token& stop) { publish(stop, number, dice); });
    }
    threads_.emplace_back([this](const std::stop_token& stop) { watch(stop); });
  }

  std::vector<Plague> plagues() override {
    const auto of = [](const char* name, Service& service) {
      return [name, &service](Dice& dice) {
        return strike_service(name, service, dice, [&] { service.start(); });
      };
    };
    std::vector<Plague> all{{16s, of("receiver", addressee_)}};
    // On a busy machine, its restart would take most of a short run.
    if (time_ > 40s) all.push_back({60s, of("RabbitMQ", broker_)});
    return all;
  }

  bool done() const override { return done_; }

  Findings close() override {
    threads_.clear();
    Findings findings;
    if (!eventually([this] { return bank_.prepared().empty() && rows("tmd_outbox") == 0; })) {
      findings.push_back(
          "an outbox is not empty:\n" +
          run({{built_program("tmctl"), "--socket", addresses_, "outbox", "status"}}).out);
    }
    std::ignore = eventually([this] { return rows("effects") >= rows("published"); });

    fmt::print("\n| Messages to | Published | Effects | Came again |\n|---|--:|--:|--:|\n");
    for (const std::string& topic : kMailTopics) {
      std::size_t published = 0;
      std::size_t effects = 0;
      for (const std::string& from : kMailResources) {
        const std::vector<Letter> sent = letters(from, "published", topic, "n");
        const std::vector<Letter> got = letters(other_than(from), "effects", topic, "id");
        std::ranges::move(audit_mail(fmt::format("{}-{}", from, topic), sent, got),
                          std::back_inserter(findings));
        published += sent.size();
        effects += got.size();
      }
      fmt::print("| {} | {} | {} | {} |\n", topic, published, effects,
                 topic == "inbox" ? "not seen" : std::to_string(repeats(topic)));
      if (std::cmp_less(published, messages_)) findings.push_back("too few went to " + topic);
    }
    return findings;
  }

 private:
  const Address& database(const std::string& resource) const {
    return resource == "orders" ? bank_.orders : bank_.stock;
  }

  static const std::string& other_than(const std::string& resource) {
    return kMailResources.at(resource == "orders" ? 1 : 0);
  }

  void publish(const std::stop_token& stop, int publisher, Dice dice) {
    const Client client(addresses_, {.connect_timeout = 200ms});
    std::optional<Teller> teller;
    while (!stop.stop_requested() && committed_ < messages_) {
      std::this_thread::sleep_for(dice.up_to(20ms));
      if (Steady::now() < began_ + time_ * committed_.load() / messages_) continue;
      try {
        if (!teller) teller.emplace(bank_);
        committed_ += dice.percent(10) ? publish_globally(client, *teller, dice)
                                       : publish_locally(*teller, publisher, dice);
      } catch (const std::runtime_error&) {
        teller.reset();
      }
    }
  }

  // Its connection is direct, so after a failure the transaction has ended, one way or the other.
  int publish_locally(Teller& teller, int publisher, Dice& dice) {
    Session& session = dice.percent(50) ? teller.orders : *teller.stock;
    session.exec("BEGIN");
    const int count = insert(session, dice, [&] {
      return fmt::format("p{}-{}", publisher, dice.between(1, kKeysOfAPublisher));
    });
    std::this_thread::sleep_for(dice.up_to(dice.percent(5) ? 500ms : 10ms));
    const bool commits = dice.percent(95);
    session.exec(commits ? "COMMIT" : "ROLLBACK");
    return commits ? count : 0;
  }

  // Without keys, since it may stay prepared while its publisher goes on.
  int publish_globally(const Client& client, Teller& teller, Dice& dice) {
    const auto no_key = [] { return std::string(); };
    Transaction tx = client.begin({.timeout = 5s, .patience = 1s});
    teller.enlist(tx);
    const int count = insert(teller.orders, dice, no_key) + insert(*teller.stock, dice, no_key);
    tx.commit();
    return count;
  }

  // The same letters under each topic. Returns how many.
  int insert(Session& session, Dice& dice, const std::function<std::string()>& key) {
    const int count = dice.between(1, std::clamp(messages_ / 1000, 4, 40));
    std::string messages;
    std::string records;
    for (int i = 0; i < count; ++i) {
      const Letter letter{key(), ++numbered_};
      for (const std::string& topic : kMailTopics) {
        messages += fmt::format(",('{}', '{}', '{}')", topic, letter.key, payload_of(letter));
        records += fmt::format(",('{}', '{}', {})", topic, letter.key, letter.number);
      }
    }
    session.exec("INSERT INTO tmd_outbox (topic, message_key, payload) VALUES " +
                 messages.substr(1));
    session.exec("INSERT INTO published VALUES " + records.substr(1));
    return count;
  }

  // It is done when all has taken effect, or when nothing has for long, which the audit explains.
  void watch(const std::stop_token& stop) {
    std::int64_t seen = 0;
    Steady::time_point progressed = Steady::now();
    for (; !stop.stop_requested() && !done_; std::this_thread::sleep_for(1s)) {
      try {
        const std::int64_t effects = rows("effects");
        if (std::exchange(seen, effects) != effects) progressed = Steady::now();
        done_ = committed_ >= messages_ && effects >= rows("published");
      } catch (const SqlError&) {
        continue;
      }
      if (Steady::now() > progressed + std::max<Steady::duration>(2 * kPatience, time_))
        done_ = true;
    }
  }

  std::int64_t rows(const std::string& table) const {
    return connect(bank_.orders)->number("SELECT count(*) FROM " + table) +
           connect(bank_.stock)->number("SELECT count(*) FROM " + table);
  }

  std::vector<Letter> letters(const std::string& resource, const char* table,
                              const std::string& topic, const char* order) const {
    const std::string sql =
        fmt::format("SELECT k, n FROM {} WHERE topic = '{}' ORDER BY {}", table, topic, order);
    std::vector<Letter> found;
    for (const auto& row : connect(database(resource))->exec(sql)) {
      found.push_back({row[0], std::stoll(row[1])});
    }
    return found;
  }

  int repeats(const std::string& topic) const {
    const std::string log = addressee_.log();
    const std::string line = "again by " + topic;
    int count = 0;
    for (auto at = log.find(line); at != std::string::npos; at = log.find(line, at + 1)) ++count;
    return count;
  }

  const Bank& bank_;
  Dice seeds_;
  const int messages_;
  const Steady::duration time_;
  const std::chrono::seconds retention_;
  Broker broker_;
  Addressee addressee_{bank_, broker_.port(), retention_};

  std::string addresses_;
  Steady::time_point began_;
  std::atomic<std::int64_t> numbered_ = 0;
  std::atomic<int> committed_ = 0;  // as far as the publishers know
  std::atomic<bool> done_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace

Workload::Maker mail(int messages, Span span) {
  return [=](const Bank& bank, std::uint32_t seed) {
    return std::make_unique<Mail>(bank, seed, messages, span);
  };
}

}  // namespace tmd::test
