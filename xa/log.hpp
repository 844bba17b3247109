// xa/log.hpp: the decision log, as the protocol needs it from any backend.
//
// Invariant: a write that returned is durable, and one that threw may or may not be, as a whole.
// Writing the same batch again is harmless, and is how the doubt is removed.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "xa/audit.hpp"
#include "xa/decision.hpp"
#include "xa/problem.hpp"

namespace tmd::xa {

class LogError : public Problem {
  using Problem::Problem;
};

// One run of a daemon on a log, and how far the log got in it.
struct Incarnation {
  std::uint32_t number = 0;
  std::uint64_t token = 0;  // random: tells apart two copies of a log that reach the same number
  std::uint64_t position = 0;

  friend bool operator==(const Incarnation&, const Incarnation&) = default;
};

// Which database a resource is.
struct Binding {
  std::string database;   // its identity; empty while any will do
  bool pardoned = false;  // an operator has accepted whichever stamp it holds

  friend bool operator==(const Binding&, const Binding&) = default;
};

// The log reads no saga's body. Once one has finished, it is not written again with another time,
// or as unfinished, until it has been forgotten.
struct SagaRecord {
  std::string name;
  std::string body;
  std::optional<Time> finished;

  friend bool operator==(const SagaRecord&, const SagaRecord&) = default;
};

// The place of a finished saga among the others.
struct SagaMark {
  Time finished;
  std::string name;
};

struct SagaChanges {
  std::vector<SagaRecord> records;           // in order; each replaces what has its name
  std::vector<SagaMark> forgotten;           // after those
  std::map<std::string, std::string> notes;  // what sagas share, such as their definitions
};

struct LogState {
  LogId id = 0;
  std::vector<Incarnation> lineage;          // oldest first; the last one is new
  Time horizon;                              // the highest begin time of any deleted decision
  std::map<std::string, Binding> databases;  // by resource
  std::string distrust;                      // why this log is known to be incomplete, if it is
  std::vector<Decision> unfinished;
  std::map<std::string, bool> draining;
  std::uint64_t audit_length = 0;

  // Daemons take turns at this log. An earlier incarnation may still run, but can write no more.
  bool shared = false;

  std::vector<SagaRecord> sagas;  // unfinished, by name
  std::map<std::string, std::string> saga_notes;
};

struct LogBatch {
  std::vector<Decision> decisions;  // in order; each replaces what is stored under its id
  std::map<std::string, Binding> databases;
  std::optional<std::uint64_t> position;  // of the current incarnation
  std::optional<std::string> distrust;
  std::optional<Time> horizon;  // raises it, and never lowers it
  std::map<std::string, bool> draining;
  std::vector<AuditEntry> audit;  // in sequence; one that the trail already has is skipped
  SagaChanges sagas;
};

struct Lookup {
  std::vector<Decision> found;
  Time horizon;  // read together with them
};

// Blocking, and used by one thread at a time. Every call may throw LogError.
class Log {
 public:
  virtual ~Log() = default;

  // Durably starts a new incarnation, and only then reads the log.
  virtual LogState start() = 0;

  virtual void write(const LogBatch& batch) = 0;

  virtual Lookup find(std::span<const TxId> ids) = 0;

  // Up to `limit` stored entries with a sequence above `after`, in order.
  virtual AuditPage audit_page(std::uint64_t after, std::size_t limit) = 0;

  // Deletes a bounded number of decisions that both began and finished before `cutoff`, and raises
  // the horizon in the same write. Returns whether more may be left.
  virtual bool prune(Time cutoff) = 0;

  // Those with these names that have finished.
  virtual std::vector<SagaRecord> find_sagas(std::span<const std::string> names) = 0;

  // The first `limit` that follow the mark and finished before that time, in order.
  virtual std::vector<SagaRecord> finished_sagas(const SagaMark& after, Time before,
                                                 std::size_t limit) = 0;
};

}  // namespace tmd::xa
