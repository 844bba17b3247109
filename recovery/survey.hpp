// recovery/survey.hpp: makes sure that a connection leads to the right database and that the log
// is the right one for it, and only then lists what is prepared there.
//
// Invariant: the daemon acts on a database only over a connection that has passed a survey. On any
// other, a missing branch or witness would be read as an outcome.
//
// Invariant: a database's identity row never claims more than the log durably holds. So a row that
// the log cannot account for proves that the log is an older copy, and lacks decisions.
//
// Invariant: on a shared log, an admitted connection holds the log's lock, and read the stamp after
// it got the lock. So whatever a deposed leader reads there, it reads before its successor has
// acted: no witness that it looks for has been pruned behind its back.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "xa/resource.hpp"

namespace tmd::recovery {

// What the log knows, for one survey.
struct Credentials {
  xa::LogId log = 0;
  std::shared_ptr<const std::vector<xa::Incarnation>> earlier;
  xa::Incarnation current;
  bool has_tables = true;
  std::optional<std::string> database;  // none before the first contact
  std::string distrust;
  bool pardoned = false;                   // an operator has accepted whatever is there
  bool shared = false;                     // as in xa::LogState
  bool returning = false;                  // this incarnation has been admitted there before
  std::optional<xa::Incarnation> stamped;  // what this incarnation last left there
};

struct Survey {
  enum class Standing {
    Admitted,
    Refused,   // it is a standby, or lacks a grant or a table
    Mistaken,  // it is not the database that the log knows
    Rival,     // a daemon with a copy of this log is connected to it
    StaleLog,  // the fault is with the log
  };

  Standing standing = Standing::Refused;
  std::string trouble;  // if admitted: why no new work may start, or nothing
  std::string database;
  std::optional<xa::Incarnation> stamp;  // what it left there
  std::string loss;  // if the database has gone back in time: from where to where
  std::vector<xa::PreparedBranch> prepared;

  bool lists() const { return standing != Standing::Refused && standing != Standing::Mistaken; }
};

// Connects if need be. Leaves the connection open only if the database is admitted.
Survey survey(xa::Resource& database, const Credentials& credentials);

}  // namespace tmd::recovery
