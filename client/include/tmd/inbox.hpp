// tmd/inbox.hpp: lets a message take effect once, however often it comes.
//
//   tmd::Inbox inbox(pg);   // needs tmd/postgres.hpp or tmd/mysql.hpp, and no daemon
//   inbox.receive(message_id, [&] { /* ordinary SQL on pg */ });
//   acknowledge();
//
// The handler's work and the message's id in tmd_guard are one local transaction.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include <tmd/guard.hpp>

namespace tmd {

struct InboxMessage {
  std::string id;
  std::string topic;
  std::string key;  // empty if it has none
  std::string payload;
};

// It is used like a Guard, and throws like one. A handler must not end the transaction. If it
// throws tmd::Refusal, its work is undone and the message is dropped for good. If it throws
// anything else, the message counts as not received.
class Inbox {
 public:
  template <class Handle>
  explicit Inbox(Handle* handle, GuardOptions options = {}) : guard_(handle, std::move(options)) {}
  explicit Inbox(Guard guard) : guard_(std::move(guard)) {}

  // For a message from any source. Returns whether the handler's work was committed by this call.
  bool receive(std::string_view id, const std::function<void()>& handler) const;

  // For the rows that a route has put into tmd_inbox: receives and deletes up to `most` of the
  // topic, oldest first. Returns how many are gone, which is 0 if none was waiting. Several
  // consumers of one topic take turns.
  std::size_t consume(std::string_view topic,
                      const std::function<void(const InboxMessage&)>& handler,
                      std::size_t most = 100) const;

  // As the Guard's.
  void create_table() const { guard_.create_table(); }
  std::size_t prune() const { return guard_.prune(); }

 private:
  Guard guard_;
};

}  // namespace tmd
