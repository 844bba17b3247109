#include "tests/database/http/caller.hpp"

#include <fmt/format.h>

#include "tmd/api/json.hpp"
#include "transport/secret.hpp"

namespace tmd::test {

std::string http_request(const std::string& method, const std::string& body,
                         const std::string& more_headers) {
  return fmt::format(
      "POST /v1/{} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
      "Content-Length: {}\r\n{}\r\n{}",
      method, body.size(), more_headers, body);
}

HttpAnswer send_raw(const Endpoint& endpoint, const std::string& bytes) {
  const Descriptor socket = connect_to(endpoint);
  std::string all;
  if (socket) send_all(socket, bytes);
  for (std::string more; socket && !(more = receive_some(socket)).empty();) all += more;
  if (all.empty()) return {};
  return {std::stoi(all.substr(all.find(' '))), all.substr(all.find("\r\n\r\n") + 4)};
}

void HttpTest::configure(const std::string& more) {
  daemon.options.settings =
      fmt::format("[http]\nsocket = '{}'\n{}\n", http_socket().string(), more);
}

Caller::Caller(const HttpTest& test, std::vector<Session*> sessions)
    : key(transport::new_secret()), test_(test), sessions_(std::move(sessions)) {}

std::string Caller::body(const std::string& method, const std::string& fields) const {
  const bool in_turn =
      method != "begin" && method != "join" && method != "renew" && method != "leave";
  return fmt::format(
      R"({{"key": "{}"{}{}{}}})", key,
      in_turn ? fmt::format(R"(, "id": "{}", "step": {})", step.id(), step.step()) : "",
      fields.empty() ? "" : ", ", fields);
}

const api::Step& Caller::send(const std::string& method, const std::string& fields) {
  const HttpAnswer first = test_.post(method, body(method, fields));
  if (first.status != 200) throw std::runtime_error(method + ": " + first.body);
  EXPECT_EQ(test_.post(method, body(method, fields)).body, first.body);
  step = daemon::from_json<api::Step>(first.body);
  for (const std::uint32_t number : step.close()) {
    borrow(*sessions_.at(closed.emplace_back(number)))->close();
  }
  return step;
}

const api::Step& Caller::follow(const std::string& method, const std::string& fields) {
  for (send(method, fields); step.state() == api::Step::RUN;) send("results", run());
  return step;
}

std::string Caller::run() {
  std::string tasks;
  for (const api::Task& task : step.tasks()) {
    api::TaskResults results;
    for (const std::string& sql : task.statements()) {
      Result result = borrow(*sessions_.at(task.connection()))->run(sql);
      if (doctor) doctor(sql, result);
      api::Result& out = *results.add_results();
      out.set_tag(result.tag);
      for (const std::vector<std::string>& row : result.rows) {
        auto& values = *out.add_rows();
        for (const std::string& value : row) values.add_values()->set_string_value(value);
      }
      if (!result.error) continue;
      out.mutable_error()->set_sqlstate(result.error->sqlstate);
      out.mutable_error()->set_code(result.error->code);
      out.mutable_error()->set_message(result.error->message);
      if (task.stop_at_error()) break;
    }
    tasks += (tasks.empty() ? "" : ",") + daemon::to_json(results);
  }
  return R"("tasks": [)" + tasks + ']';
}

void Caller::stage(const std::string& more_fields) {
  ASSERT_EQ(follow("begin", kBoth + more_fields).state(), api::Step::OPEN) << step.DebugString();
  book(*sessions_[0], step.id(), {1, -10});
  book(*sessions_[1], step.id(), {1, 10});
}

}  // namespace tmd::test
