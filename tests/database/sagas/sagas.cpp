#include "tests/database/sagas/sagas.hpp"

#include <fmt/format.h>

namespace tmd::test {

std::string payment(const std::string& saga, const std::string& from, const std::string& to) {
  return fmt::format(R"toml(
[[sagas.{0}.steps]]
name = "debit"
resource = "{1}"
action = [
  {{ sql = "UPDATE accounts SET balance = balance - :amount WHERE id = :from AND balance >= :amount", rows = 1 }},
  {{ sql = "INSERT INTO ledger VALUES (:saga.key, 0 - :amount)" }},
]
compensation = """
  UPDATE accounts SET balance = balance + :amount WHERE id = :from;
  DELETE FROM ledger WHERE id = :saga.key"""

[[sagas.{0}.steps]]
name = "credit"
resource = "{2}"
action.rows = 1
action.sql = """
  INSERT INTO ledger VALUES (:saga.key, :amount);
  UPDATE accounts SET balance = balance + :amount WHERE id = :to"""
)toml",
                     saga, from, to);
}

std::string counted_step(const std::string& saga, const std::string& name,
                         const std::string& resource, const std::vector<std::string>& calls,
                         const std::string& more) {
  std::string text = fmt::format("[[sagas.{}.steps]]\nname = '{}'\nresource = '{}'\n{}\n", saga,
                                 name, resource, more);
  for (const std::string& call : calls) {
    text += fmt::format(
        "{1} = {{ rows = 1, sql = \"UPDATE calls SET made = made + 1 "
        "WHERE name = '{0}.{1}' AND open = 1\" }}\n",
        name, call);
  }
  return text;
}

void create_calls(const Bank& bank) {
  for (const Address& database : {bank.orders, bank.stock}) {
    const auto session = connect(database);
    session->exec("CREATE TABLE calls (name VARCHAR(20) PRIMARY KEY, made INT, open INT)");
    std::string rows;
    for (const char step : {'a', 'b', 'c'}) {
      rows += fmt::format(
          ",('{0}.action', 0, 1), ('{0}.compensation', 0, 1), ('{0}.confirm', 0, 1)", step);
    }
    session->exec("INSERT INTO calls VALUES " + rows.substr(1));
  }
}

std::vector<std::string> calls_made(const Bank& bank) {
  std::vector<std::string> names;
  for (const Address& database : {bank.orders, bank.stock}) {
    for (const auto& row : connect(database)->exec("SELECT name, made FROM calls")) {
      names.insert(names.end(), std::stoi(row[1]), row[0]);
    }
  }
  std::ranges::sort(names);
  return names;
}

std::unique_ptr<Session> block(const Address& database, const std::string& call) {
  std::unique_ptr<Session> session = connect(database);
  session->exec("BEGIN");
  session->exec(fmt::format("SELECT 1 FROM calls WHERE name = '{}' FOR UPDATE", call));
  return session;
}

void SagaTest::serve(const std::string& settings) {
  daemon.options.settings =
      fmt::format("scan_interval_ms = 50\n{}\n[metrics]\nlisten = '127.0.0.1:{}'\n", settings,
                  metrics_port_.number());
  if (daemon.running()) daemon.stop();
  daemon.start();
}

Saga SagaTest::run(const std::string& name, const std::string& key,
                   const std::string& input) const {
  return client.start_saga(name, key, input, {.wait = kPatience});
}

Saga SagaTest::await(const std::string& name, const std::string& key) const {
  return client.saga(name, key, {.wait = kPatience}).value();
}

testing::AssertionResult SagaTest::reaches(const std::string& name, const std::string& key,
                                           const std::string& call) const {
  return eventually_shows(daemon, {"saga", "show", name, "--key", key}, "\nat +" + call);
}

std::string SagaTest::show(const std::string& name, const std::string& key) const {
  return daemon.tmctl({"saga", "show", name, "--key", key}).out;
}

Finished SagaTest::command(const std::string& verb, const std::string& name, const std::string& key,
                           const std::vector<std::string>& more) const {
  std::vector<std::string> arguments{"saga", verb,    name,       "--key",
                                     key,    "--yes", "--reason", "ticket 7"};
  arguments.insert(arguments.end(), more.begin(), more.end());
  return daemon.tmctl(arguments);
}

void SagaTest::set_open(const std::string& call, bool open) const {
  for (const Address& database : {bank.orders, bank.stock}) {
    connect(database)->exec(
        fmt::format("UPDATE calls SET open = {:d} WHERE name = '{}'", open, call));
  }
}

void SagaTest::reset_calls() const {
  for (const Address& database : {bank.orders, bank.stock}) {
    connect(database)->exec("UPDATE calls SET made = 0");
  }
}

std::string SagaTest::metrics() const {
  return ask_over_http(metrics_port_.number(), "GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n");
}

std::string ask_over_http(const Endpoint& endpoint, const std::string& request) {
  const Descriptor socket = connect_to(endpoint);
  send_all(socket, request);
  std::string all;
  for (std::string more; !(more = receive_some(socket)).empty();) all += more;
  return all;
}

}  // namespace tmd::test
