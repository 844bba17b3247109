// tmd/api/switchboard.hpp: sessions with the engine from inside the daemon. To the engine, a Line
// is a client like any other.
//
// Invariant: an answer is passed on from the event loop, never from inside the engine.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "tmd/conversation.hpp"

namespace tmd::daemon {

using Heard = std::function<void(const std::optional<xa::Response>&)>;

class Line;

// For one incarnation, and gone before it.
class Switchboard {
 public:
  Switchboard(Loop& loop, Incarnation& incarnation) : loop_(loop), incarnation_(incarnation) {}
  Switchboard(const Switchboard&) = delete;
  Switchboard& operator=(const Switchboard&) = delete;
  ~Switchboard();

  // On a line of its own, which outlives the caller if need be.
  void inquire(const std::string& client, std::string id, xa::Time until, Heard heard);

  void reply(xa::SessionId session, const xa::Response& response);

  // What the engine has checked already, in its present epoch.
  bool approved(const std::string& what);
  std::uint32_t epoch() const { return approvals_epoch_; }
  void approve(std::string what, std::uint32_t epoch);

  bool idle() const { return lines_.empty(); }
  Loop& loop() const { return loop_; }
  const Clock& clock() const { return incarnation_.clock(); }

 private:
  friend class Line;

  // Session numbers are finite, so one that ended cleanly is used again.
  struct Spare {
    xa::SessionId session;
    std::uint32_t sequence;
  };

  Loop& loop_;
  Incarnation& incarnation_;
  std::unordered_map<xa::SessionId, Line*> lines_;
  std::vector<Spare> spares_;
  std::set<std::shared_ptr<Line>> inquiries_;
  std::set<std::string> approvals_;
  std::uint32_t approvals_epoch_ = 0;
};

// Hold it by shared_ptr.
class Line : public std::enable_shared_from_this<Line> {
 public:
  Line(Switchboard& board, const std::string& client);
  Line(const Line&) = delete;
  Line& operator=(const Line&) = delete;
  ~Line() { close(); }

  const xa::Welcome& welcome() const { return welcome_; }
  xa::TxId next_id();

  // False if the line is closed.
  bool tell(const xa::Request& request);

  // The same; otherwise `heard` follows, while the line lives. Silence until then closes it.
  bool ask(const xa::Request& request, xa::Time until, Heard heard);

  void close();

 private:
  friend class Switchboard;

  void hear(const std::optional<xa::Response>& response);

  Switchboard& board_;
  xa::Welcome welcome_;
  std::uint32_t sequence_ = 0;
  bool open_ = true;
  Heard heard_;
  Timer timer_;
};

}  // namespace tmd::daemon
