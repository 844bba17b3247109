// recovery/gate.hpp: makes moments at which no transaction is committed on only some databases.
//
//   Open --(a reader waits, and no commit is stuck)--> Draining --(all are visible)--> Quiet
//   Draining or Quiet --(the last reader has left, or the time is up)--> Open
//
// While it is not open, requests to commit wait here, as if the network were slow.
//
// Invariant: a reader hears that its moment was quiet only if nothing was committed from its entry
// to its leaving, and the log took a write after that. The write shows that no later incarnation
// had begun, which would have committed without regard to this gate.
//
// Invariant: no commit waits here for longer than the limit, whatever readers do. The gate then
// stays open for as long as it was closed.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "recovery/log_writer.hpp"

namespace tmd::recovery {

class Gate {
 public:
  using Reader = xa::SessionId;
  static constexpr Reader kDaemon = 0;  // no session has that number

  // Gets the refusal, or an empty one.
  using Answer = std::function<void(const std::string&, Time)>;

  // What the gate needs to know beyond the coordinator.
  class Surroundings {
   public:
    virtual ~Surroundings() = default;
    virtual xa::Report explained(xa::Report report) const = 0;

    // Why some transaction that is not live may be partly committed; empty if none can be.
    virtual std::string loose_end() const = 0;
  };

  Gate(xa::Coordinator& coordinator, LogWriter& log, const Surroundings& surroundings,
       Duration limit)
      : coordinator_(coordinator), log_(log), around_(surroundings), limit_(limit) {}

  // These two throw xa::ProtocolError.
  void enter(Reader reader, Answer answer, Time now);
  void leave(Reader reader, Answer answer, Time now);
  void forget(Reader reader);

  bool closed() const { return closure_.has_value(); }
  void hold(Continuation commit) { closure_->held.push_back(std::move(commit)); }

  // The daemon is about to commit a branch by itself.
  void note_commit() {
    if (closure_ && closure_->quiet) closure_->disturbed = true;
  }

  void poll(Time now);
  Time alarm() const;

 private:
  enum class Place { Waiting, Entering, Inside, Expelled };

  struct Visit {
    Place place = Place::Waiting;
    Time since;
    Answer answer;
    std::string refusal;  // once it is expelled
  };

  struct Closure {
    Time since;
    std::vector<TxId> draining;
    std::vector<Continuation> held;
    bool hastened = false;
    bool quiet = false;
    bool disturbed = false;
  };

  void try_to_close(Time now);
  void drain(Time now);
  void open(const std::string& refusal, Time now);
  void answer_all(Place place, const std::string& refusal, Time now, Time since = kNever);
  bool anyone_is(Place place) const;
  std::string obstacle() const;
  std::string unfinished(const TxId& id) const;

  xa::Coordinator& coordinator_;
  LogWriter& log_;
  const Surroundings& around_;
  Duration limit_;
  std::map<Reader, Visit> visits_;
  std::optional<Closure> closure_;
  Time open_until_;
};

}  // namespace tmd::recovery
