// xa/branch_sql.hpp: what a client says to one kind of database, and what the replies mean.
// An implementation only builds and reads text, so it serves every driver and needs no server.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include <tmd/connection.hpp>

#include "xa/ids.hpp"

namespace tmd::xa {

enum class Operation {
  Prepare,
  CommitOnePhase,
  CommitPrepared,
  Rollback,  // of a branch that is not prepared
  RollbackPrepared,
  Abandon,  // leave a prepared branch to the daemon
};

struct Reply {
  enum class Status {
    Done,
    Refused,  // the server answered: this operation did not happen, and will not
    Lost,     // no telling: it may have happened, or may yet
  };

  // What only an X/Open resource manager tells.
  enum class Twist {
    None,
    ReadOnly,   // the prepare found nothing written, and has ended the branch
    Heuristic,  // it ended against the operation, or may have, and tells whoever asks again
    Undone,     // it was prepared, the commit rolled it back, and no trace of that is left
  };

  Status status = Status::Lost;
  std::optional<DatabaseError> error;
  bool conflict = false;  // the branch lost to another transaction, so a rerun may succeed
  std::string remark;     // says more than the error does, or stands in for it
  Twist twist = Twist::None;
};

inline bool is_vote(Operation operation) {
  return operation == Operation::Prepare || operation == Operation::CommitOnePhase;
}

// Whether the branch's connection is to run another operation after this one.
inline bool more_follows(Operation operation, const Reply& reply) {
  return operation == Operation::Prepare ||
         (operation == Operation::CommitOnePhase && reply.status == Reply::Status::Refused);
}

struct BranchSpec {
  BranchId id;
  std::string schema;  // of the witness table; empty for no witness
  Isolation isolation = Isolation::Default;
  bool read_only = false;
  bool snapshot = false;  // a reader at REPEATABLE READ, whose view is fixed when it starts
};

struct Started {
  Reply reply;
  bool untouched = false;   // refused because the connection is in a transaction of its own
  std::string fingerprint;  // changes whenever the daemon should check the connection again
  std::string account;
};

struct Script {
  std::vector<std::string> statements;
  bool stops_at_error = true;  // heeded by drivers that run one statement at a time
};

class BranchSql {
 public:
  virtual ~BranchSql() = default;

  virtual Script start(const BranchSpec& branch) const = 0;
  virtual Started read_start(const BranchSpec& branch, std::span<const Result> results) const = 0;

  // Whether the operation has nothing left to do on this connection.
  virtual bool moot(Operation /*operation*/, const Connection& /*connection*/) const {
    return false;
  }

  // Why the branch must not commit although the server would let it, given the last error that the
  // application's own statements met.
  virtual std::optional<Reply> veto(const DatabaseError& /*earlier*/) const { return {}; }

  virtual Script script(Operation operation, const BranchSpec& branch) const = 0;

  // Of the script's last statement, where the dialect has tags.
  virtual std::string_view tag_of_success(Operation /*operation*/) const { return {}; }

  // The first value that the last statement of a second phase gives, where no error is not enough.
  virtual std::string_view proof_of_second_phase() const { return {}; }

  // `earlier` is the last error that the application's own statements met.
  virtual Reply read(Operation operation, std::span<const Result> results,
                     const std::optional<DatabaseError>& earlier) const = 0;
};

// "message (SQLSTATE 23505)", or with the error number on MySQL.
std::string describe(const DatabaseError& error);

// "SERIALIZABLE" and so on, as both dialects spell it. Empty for the default.
std::string_view sql_name(Isolation isolation);

// `text` between two `mark`s, with each one inside it doubled.
std::string enclose(std::string_view text, char mark);

}  // namespace tmd::xa
