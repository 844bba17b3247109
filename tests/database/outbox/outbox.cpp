#include "tests/database/outbox/outbox.hpp"

#include <boost/algorithm/hex.hpp>

namespace tmd::test {

std::string bytes_literal(Dialect dialect, const std::string& bytes) {
  const std::string digits = boost::algorithm::hex(bytes);
  return dialect == Dialect::PostgreSQL ? "decode('" + digits + "', 'hex')" : "X'" + digits + "'";
}

void publish(Session& session, const std::string& key, const std::string& payload,
             const std::string& topic) {
  session.exec(
      fmt::format("INSERT INTO tmd_outbox (topic, message_key, payload) VALUES ('{}', {}, '{}')",
                  topic, key.empty() ? "NULL" : "'" + key + "'", payload));
}

Texts awkward_payloads() {
  std::string all;
  for (int byte = 0; byte < 256; ++byte) all += static_cast<char>(byte);
  std::string large;
  for (int i = 0; i < 1200; ++i) large += all;
  return {"",   all, R"({"path": "C:\\x", "quote": "it's \"so\""})", "\\x41", "\xEF\xBB\xBFé\r\n ",
          large};
}

void publish_bytes(const Address& database, const Texts& payloads) {
  const auto session = connect(database);
  for (const std::string& payload : payloads) {
    session->exec(
        fmt::format("INSERT INTO tmd_outbox (topic, message_key, {}) VALUES ('bill', 'k', {})",
                    database.dialect == Dialect::PostgreSQL ? "payload_bytes" : "payload",
                    bytes_literal(database.dialect, payload)));
  }
}

std::int64_t rows_in(const Address& database, const std::string& table) {
  return connect(database)->number("SELECT count(*) FROM " + table);
}

bool drains(const Address& database, std::int64_t left) {
  return eventually([&] { return rows_in(database, "tmd_outbox") == left; });
}

Texts inbox_payloads(const Address& database) {
  Texts payloads = connect(database)->column(fmt::format(
      "SELECT {} FROM tmd_inbox ORDER BY id",
      database.dialect == Dialect::PostgreSQL ? "encode(payload, 'hex')" : "HEX(payload)"));
  for (std::string& payload : payloads) payload = boost::algorithm::unhex(payload);
  return payloads;
}

testing::AssertionResult inbox_becomes(const Address& database, const Texts& payloads) {
  std::ignore = eventually([&] { return rows_in(database, "tmd_inbox") >= std::ssize(payloads); });
  const Texts found = inbox_payloads(database);
  if (found == payloads) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << "it holds " << testing::PrintToString(found).substr(0, 2000);
}

std::string OutboxTest::route(const std::string& from, const std::string& to,
                              const std::string& settings) {
  return fmt::format("[outbox.bills]\nfrom = '{}'\ntopic = 'bill'\nto = '{}'\n{}\n", from, to,
                     settings);
}

void OutboxTest::start(const std::string& from, const std::string& to,
                       const std::string& settings) {
  daemon.options.settings =
      fmt::format("scan_interval_ms = 50\n[metrics]\nlisten = '127.0.0.1:{}'\n{}",
                  metrics_port_.number(), route(from, to, settings));
  daemon.start();
  await_tables();
}

void OutboxTest::await_tables() const {
  ASSERT_TRUE(eventually([&] {
    const wire::OutboxStatus::Route bills = status();
    return bills.has_counted_ms_ago() && bills.trouble().empty();
  })) << status().trouble();
}

wire::OutboxStatus::Route OutboxTest::status() const {
  const auto all = from_json<wire::OutboxStatus>(daemon.tmctl({"--json", "outbox", "status"}).out);
  return all.routes().empty() ? wire::OutboxStatus::Route() : all.routes(0);
}

std::vector<wire::ParkedMessages::Message> OutboxTest::parked(std::size_t count) const {
  wire::ParkedMessages all;
  const bool reached = eventually([&] {
    all = from_json<wire::ParkedMessages>(daemon.tmctl({"--json", "outbox", "parked"}).out);
    return std::cmp_equal(all.messages().size(), count);
  });
  if (!reached) throw std::runtime_error("parked are: " + all.DebugString());
  return {all.messages().begin(), all.messages().end()};
}

void OutboxTest::await_failures(std::uint64_t count) const {
  const std::uint64_t wanted = status().failures() + count;
  ASSERT_TRUE(eventually([&] { return status().failures() >= wanted; }));
}

Finished OutboxTest::release(const std::string& verb, const std::string& id) const {
  return daemon.tmctl({"outbox", verb, "bills", id, "--reason", "ticket 7", "--yes"});
}

std::string OutboxTest::metrics() const {
  const Descriptor socket = connect_to(metrics_port_.number());
  send_all(socket, "GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n");
  std::string page;
  for (std::string more; !(more = receive_some(socket)).empty();) page += more;
  return page;
}

// Asking for the status has the daemon count at once.
bool OutboxTest::metrics_show(const std::string& line) const {
  return eventually([&] {
    status();
    return metrics().find('\n' + line + '\n') != std::string::npos;
  });
}

}  // namespace tmd::test
