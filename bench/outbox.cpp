// bench/outbox.cpp: how fast a route drains a backlog, and how soon an idle one delivers.
//
// A message has a payload of 100 bytes and one of 1000 keys. A drain is timed from the daemon's
// start until the outbox is empty, and then the destination's count is checked.
#include <atomic>
#include <map>
#include <random>
#include <regex>

#include "bench/benchmarks.hpp"
#include "bench/figures.hpp"
#include "tests/support/bank.hpp"
#include "tests/support/broker.hpp"
#include "tests/support/receiver.hpp"

namespace tmd::bench {
namespace {

using namespace test;
using namespace std::chrono_literals;

constexpr int kCopyBatch = 1000;

enum class Target { Inbox, Webhook, Broker };

struct Way {
  Dialect from;
  Target to;
};

constexpr std::array kWays{
    Way{Dialect::PostgreSQL, Target::Inbox}, Way{Dialect::MySQL, Target::Inbox},
    Way{Dialect::PostgreSQL, Target::Webhook}, Way{Dialect::PostgreSQL, Target::Broker}};

struct PostOffice {
  PostOffice() { print_setting(postgres, mysql); }

  std::string title(const Way& way) const {
    const std::array<std::string, 2> names{"PostgreSQL", name_of(mysql)};
    const bool from_postgres = way.from == Dialect::PostgreSQL;
    return names.at(from_postgres ? 0 : 1) + " to " +
           (way.to == Target::Inbox     ? names.at(from_postgres ? 1 : 0) + "'s inbox"
            : way.to == Target::Webhook ? "HTTP"
                                        : "RabbitMQ");
  }

  const PostgresServer postgres;
  const MysqlServer mysql;
  std::optional<Broker> broker;  // once it is needed
};

// One route on new databases, with its tables made and its daemon running.
class PostalRoute {
 public:
  PostalRoute(PostOffice& office, const Way& way)
      : way_(way),
        bank_(office.postgres, office.mysql),
        source(connect(way.from == Dialect::PostgreSQL ? bank_.orders : bank_.stock)),
        far_end(connect(way.from == Dialect::PostgreSQL ? bank_.stock : bank_.orders)),
        daemon(bank_.daemon_options()) {
    const bool from_orders = way.from == Dialect::PostgreSQL;
    std::string to = from_orders ? "resource:stock" : "resource:orders";
    if (way.to == Target::Webhook) {
      const auto count = [this](const Receiver::Request&) { return ++taken_, Receiver::Reply{}; };
      to = receiver_.emplace(count).url();
    } else if (way.to == Target::Broker) {
      if (!office.broker) office.broker.emplace();
      queue_.emplace(office.broker->port(), topic);
      to = office.broker->url();
    }
    daemon.options.settings = fmt::format("[outbox.bench]\nfrom = '{}'\ntopic = '{}'\nto = '{}'\n",
                                          from_orders ? "orders" : "stock", topic, to);
    daemon.start();
    const auto working = [this] {
      const std::string status = daemon.tmctl({"outbox", "status"}).out;
      return status.find('?') == std::string::npos && status.find("held up") == std::string::npos;
    };
    if (!eventually(working)) throw std::runtime_error("the route did not start:\n" + daemon.log());
  }

  void publish(int count) const {
    std::string rows;
    for (int i = 0; i < count; ++i) {
      rows += fmt::format(",('{}', 'key-{}', '{:x<100}')", topic, i % 1000, i);
      if (i % 5000 != 4999 && i != count - 1) continue;
      source->exec("INSERT INTO tmd_outbox (topic, message_key, payload) VALUES " +
                   std::exchange(rows, {}).substr(1));
    }
  }

  // Waits until the destination has had that many in all.
  void await(int count) {
    for (const Clock::time_point start = Clock::now(); arrived() < count;) {
      if (Clock::now() > start + kPatience) throw std::runtime_error("messages are missing");
      if (!queue_) std::this_thread::sleep_for(200us);
    }
  }

 private:
  std::int64_t arrived() {
    if (way_.to == Target::Inbox) return far_end->number("SELECT count(*) FROM tmd_inbox");
    if (const auto delivery = queue_ ? queue_->next(1s) : std::nullopt) {
      queue_->acknowledge(*delivery);
      ++taken_;
    }
    return taken_;
  }

  Way way_;
  Bank bank_;
  std::atomic<int> taken_ = 0;
  std::optional<Receiver> receiver_;
  std::optional<Queue> queue_;

 public:
  const std::string topic = bank_.orders.database;
  const std::unique_ptr<Session> source;
  const std::unique_ptr<Session> far_end;
  Daemon daemon;
};

struct Drained {
  double first_half = 0;  // in seconds
  double all = 0;
  double megabytes = 0;
};

void pile_up(PostOffice& office, PostalRoute& route, int messages) {
  route.daemon.stop();
  route.publish(messages);
  office.postgres.exec("CHECKPOINT");
}

Drained drain_by_relay(PostOffice& office, const Way& way, int messages) {
  PostalRoute route(office, way);
  pile_up(office, route, messages);
  const auto row_at = [&](int place) {
    return route.source->scalar(
        fmt::format("SELECT id FROM tmd_outbox ORDER BY id LIMIT 1 OFFSET {}", place));
  };
  const std::string middle = row_at(messages / 2);
  const std::string last = row_at(messages - 1);

  const Clock::time_point start = Clock::now();
  const auto seconds_until_none = [&](const std::string& condition) {
    while (!route.source->exec("SELECT 1 FROM tmd_outbox WHERE " + condition).empty()) {
      if (Clock::now() > start + 10 * kPatience) throw std::runtime_error(route.daemon.log());
      std::this_thread::sleep_for(10ms);
    }
    return milliseconds_since(start) / 1000;
  };
  route.daemon.start();
  Drained drained{seconds_until_none("id = " + middle), seconds_until_none("id = " + last)};
  if (route.source->number("SELECT count(*) FROM tmd_outbox") > 0) {
    drained.all = seconds_until_none("1 = 1 LIMIT 1");
  }
  drained.megabytes = megabytes(route.daemon.process().id(), "VmHWM:");
  route.await(messages);
  return drained;
}

// Into the same inbox, with a commit for each batch. It remembers no ids and deletes nothing.
Drained copy_directly(PostOffice& office, int messages) {
  PostalRoute route(office, kWays.front());
  pile_up(office, route, messages);
  const Clock::time_point start = Clock::now();
  Drained drained;
  std::string after = "0";
  for (int copied = 0; copied < messages; copied += kCopyBatch) {
    std::string values;
    for (const auto& row : route.source->exec(
             fmt::format("SELECT id, message_id, topic, message_key, payload FROM tmd_outbox "
                         "WHERE id > {} ORDER BY id LIMIT {}",
                         after, kCopyBatch))) {
      values += fmt::format(",('{}', '{}', '{}', '{}')", row[1], row[2], row[3], row[4]);
      after = row[0];
    }
    route.far_end->exec("INSERT INTO tmd_inbox (message_id, topic, message_key, payload) VALUES " +
                        values.substr(1));
    drained.all = milliseconds_since(start) / 1000;
    if (copied < messages / 2) drained.first_half = drained.all;
  }
  route.await(messages);
  return drained;
}

}  // namespace

void outbox_drain(int messages, int rounds, const std::string& routes) {
  PostOffice office;
  struct Row {
    std::string title;
    std::function<Drained()> drain;
    std::vector<double> rates, first_halves, second_halves, megabytes;
  };
  std::vector<Row> rows{{"A direct copy, " + office.title(kWays.front()),
                         [&] { return copy_directly(office, messages); }}};
  for (const Way& way : kWays) {
    rows.push_back({office.title(way), [&] { return drain_by_relay(office, way, messages); }});
  }
  std::erase_if(rows, [&](const Row& row) { return !regex_search(row.title, std::regex(routes)); });

  for (int round = 0; round < rounds; ++round) {
    for (Row& row : rows) {
      const Drained drained = row.drain();
      row.rates.push_back(messages / drained.all);
      row.first_halves.push_back(messages / 2.0 / drained.first_half);
      row.second_halves.push_back(messages / 2.0 / (drained.all - drained.first_half));
      row.megabytes.push_back(drained.megabytes);
    }
  }
  fmt::print(
      "\n| A backlog of {} | Messages a second | First half | Second half | Peak MB |\n"
      "|---|--:|--:|--:|--:|\n",
      messages);
  for (const Row& row : rows) {
    const double size = std::ranges::max(row.megabytes);
    fmt::print("| {} | {:.0f} | {:.0f} | {:.0f} | {} |\n", row.title, median(row.rates),
               median(row.first_halves), median(row.second_halves),
               size > 0 ? fmt::format("{:.1f}", size) : "");
  }
}

// The pauses are random, so that the commits do not fall into step with the relay's looks.
void outbox_latency(int samples) {
  PostOffice office;
  std::mt19937 random(std::random_device{}());
  fmt::print("\n| From commit to delivery, in ms | p50 | p99 | Worst |\n|---|--:|--:|--:|\n");
  for (const Way& way : kWays) {
    PostalRoute route(office, way);
    std::vector<double> times;
    for (int sample = 1; sample <= samples; ++sample) {
      std::this_thread::sleep_for(std::chrono::microseconds(30'000 + random() % 40'000));
      route.publish(1);
      const Clock::time_point committed = Clock::now();
      route.await(sample);
      times.push_back(milliseconds_since(committed));
    }
    fmt::print("| {} | {:.1f} | {:.1f} | {:.1f} |\n", office.title(way), median(times),
               percentile(times, 99), percentile(times, 100));
  }
}

}  // namespace tmd::bench
