// client/inbox.cpp: a guard's row is also the lock on its message, so consumers keep the order.
#include <tmd/inbox.hpp>

#include <fmt/format.h>

#include "adapters/inbox/sql.hpp"
#include "client/guard_transaction.hpp"

namespace tmd {
namespace {

// MySQL gives NULL for a text that is longer than max_allowed_packet.
void fill_in(InboxMessage& message, const std::vector<std::string>& content) {
  message.key = guard::Sql::decode(content.at(0));
  message.payload = guard::Sql::decode(content.at(1));
  if (std::to_string(message.payload.size()) == content.at(2)) return;
  throw Error({.summary = fmt::format("could not read message {} in full", message.id),
               .hint = "max_allowed_packet must be twice the size of its payload."});
}

}  // namespace

bool Inbox::receive(std::string_view id, const std::function<void()>& handler) const {
  const Guarded call = guard_.once(id, [&] {
    handler();
    return std::string();
  });
  return call.verdict == Guarded::Verdict::Ran;
}

std::size_t Inbox::consume(std::string_view topic,
                           const std::function<void(const InboxMessage&)>& handler,
                           std::size_t most) const {
  const GuardOptions& options = guard_.options_;
  client::GuardTransaction tx(guard_.borrow_, options);
  const inbox::Sql sql(tx.dialect(), options.schema);
  const auto alone = [&](const std::string& statement) {
    tx.begin(Isolation::ReadCommitted);
    auto rows = tx.run(statement);
    tx.commit();
    return rows;
  };

  const auto waiting = alone(sql.first_of(topic, most));
  for (const std::vector<std::string>& entry : waiting) {
    const inbox::Entry row{entry.at(0), entry.at(1)};
    InboxMessage message{row.message_id, std::string(topic)};
    const Guarded call = guarded_call(tx, options, message.id, guard::Call::Action, [&] {
      const auto content = tx.run(sql.content(row));
      if (content.empty()) return std::string();  // someone has deleted it by hand
      fill_in(message, content.front());
      tx.run(sql.erase(row));
      handler(message);
      return std::string();
    });
    if (call.verdict != Guarded::Verdict::Ran) alone(sql.erase(row));
  }
  return waiting.size();
}

}  // namespace tmd
