// xa/work.hpp: a connection on which the daemon runs work of its own, for sagas and the outbox.
//
// Invariant: a transaction commits only if, after its first statements, the database still bore
// this incarnation's stamp. So nothing reaches a database other than the admitted one, and a
// deposed leader can begin nothing where its successor has been.
//
// Invariant: a commit that returned is on the disk, whatever the server's default.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "xa/resource.hpp"

namespace tmd::xa {

// The account that the work runs under.
struct WorkLogin {
  ResourceConfig owner;          // the resource, with the daemon's own account
  ResourceConfig worker;         // the same, unless workflow_url is set
  std::size_t connections = 16;  // the most at a time

  friend bool operator==(const WorkLogin&, const WorkLogin&) = default;
};

using WorkLogins = std::map<std::string, WorkLogin>;  // by resource

// What a survey has left in the database that it admitted.
struct Warrant {
  LogId log = 0;
  std::string database;
  std::uint32_t incarnation = 0;
  std::uint64_t token = 0;

  friend bool operator==(const Warrant&, const Warrant&) = default;
};

struct SqlValue {
  enum class Kind {
    Null,
    Text,     // UTF-8
    Number,   // in decimal digits; never passes through a double
    Boolean,  // "true" or "false"; MySQL gives numbers instead
    Bytes,
  };

  Kind kind = Kind::Null;
  std::string text;

  friend bool operator==(const SqlValue&, const SqlValue&) = default;
};

// One statement, which must not end the transaction.
struct WorkStatement {
  std::string sql;  // with $1, $2 and so on for PostgreSQL, and ? for MySQL
  std::vector<SqlValue> parameters;
  bool recurs = true;  // this very text will come again, so the connection keeps it prepared
  std::uint64_t most_rows = UINT64_MAX;  // further ones are only counted
  bool operators_own = false;  // from the config, with values of whatever type a caller chose
};

struct WorkAnswer {
  std::vector<std::string> columns;
  std::vector<std::vector<SqlValue>> rows;
  std::uint64_t row_count = 0;  // returned, or else matched, whether or not they changed
};

// When it is thrown, the connection is in no transaction.
class WorkError : public std::runtime_error {
 public:
  enum class Kind {
    Unreachable,  // no connection to the admitted database could be had; nothing was tried
    Transient,    // nothing took effect, and the same may work later
    Business,     // nothing took effect, because of the data: a constraint, a bad value, a RAISE
    Duplicate,    // the same, for a duplicate key
    Unknown,      // the commit may have happened, or may yet
  };

  WorkError(Kind how, const std::string& message, std::size_t place = 0)
      : std::runtime_error(message), kind(how), statement(place) {}

  Kind kind;
  std::size_t statement;  // its place among those of the call
};

// One of tmd's tables that only some users need.
struct WorkTable {
  std::string name;                     // as SQL, with its schema
  std::vector<std::string> definition;  // each statement can be run again
  std::string rights;                   // what the work needs, such as "SELECT, INSERT"
  std::vector<std::string> trials;      // need those rights, and touch no row
  std::string purpose;                  // a sentence, for tmctl setup
  std::string application_rights;       // what applications need, if anything
};

// Blocking, and used by one thread at a time. Calls throw WorkError.
class WorkConnection {
 public:
  using Deadline = std::chrono::steady_clock::time_point;

  virtual ~WorkConnection() = default;

  virtual const ResourceInfo& info() const = 0;

  // Call it before each transaction; nothing else connects. Returns whether the session is new.
  virtual bool open(const Warrant& warrant) = 0;

  // In one round trip, in the open transaction or else in a new one. On MySQL the statements behind
  // one that fails still run, and are rolled back with it.
  virtual std::vector<WorkAnswer> run(std::span<const WorkStatement> statements,
                                      Deadline deadline) = 0;

  // A read in a transaction of its own, in one round trip and without a look at the stamp.
  virtual WorkAnswer look(const WorkStatement& statement, Deadline deadline) = 0;

  virtual void commit(Deadline deadline) = 0;
  virtual void rollback() noexcept = 0;
};

}  // namespace tmd::xa
