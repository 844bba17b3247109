// tmd/errors.hpp: everything that the client library throws.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <tmd/connection.hpp>

namespace tmd {

// what() is the summary and the detail, joined by a colon.
class Error : public std::runtime_error {
 public:
  struct Text {
    std::string id;  // of the transaction; empty if there is none
    std::string summary;
    std::string detail;
    std::string hint;
  };

  explicit Error(Text text)
      : std::runtime_error(text.detail.empty() ? text.summary : text.summary + ": " + text.detail),
        text_(std::move(text)) {}

  const std::string& id() const noexcept { return text_.id; }
  const std::string& summary() const noexcept { return text_.summary; }
  const std::string& detail() const noexcept { return text_.detail; }
  const std::string& hint() const noexcept { return text_.hint; }

 private:
  Text text_;
};

// No branch is committed, and none ever will be.
class RolledBack : public Error {
 public:
  RolledBack(Text text, std::string resource, std::optional<DatabaseError> cause, bool retryable)
      : Error(std::move(text)),
        resource_(std::move(resource)),
        cause_(std::move(cause)),
        retryable_(retryable) {}

  // The resource that caused it, and that database's own error, if one did.
  const std::string& resource() const noexcept { return resource_; }
  const std::optional<DatabaseError>& database_error() const noexcept { return cause_; }

  // Whether the same work may well succeed if it is run again at once.
  bool retryable() const noexcept { return retryable_; }

 private:
  std::string resource_;
  std::optional<DatabaseError> cause_;
  bool retryable_;
};

// The work will be committed everywhere or nowhere. Ask Client::outcome(id()) before rerunning it.
class OutcomeUnknown : public Error {
  using Error::Error;
};

// Something outside tmd finished a branch the wrong way, or lost it. The data needs a person.
class HeuristicMixed : public Error {
 public:
  HeuristicMixed(Text text, std::vector<std::string> damaged)
      : Error(std::move(text)), damaged_(std::move(damaged)) {}

  const std::vector<std::string>& damaged_resources() const noexcept { return damaged_; }

 private:
  std::vector<std::string> damaged_;
};

// The daemon could not be reached, or refused the client. Nothing was started.
class Unavailable : public Error {
  using Error::Error;
};

// The token is wrong, or its transaction is no longer open to joins. Nothing was started.
class JoinRefused : public Error {
  using Error::Error;
};

enum class Misuse {
  AlreadyEnded,        // commit(), rollback() or enlist() on a transaction that has ended
  UnknownResource,     // the daemon's config has no such name
  WrongDialect,        // a PostgreSQL connection for a MySQL resource, or the reverse
  OpenTransaction,     // the connection is already in a transaction
  InvalidConnection,   // null, closed or broken
  SecondLastResource,  // two writing branches on resources with prepare = false
  InvalidArgument,
  CannotPrepare,  // a joiner's writing branch on a resource with prepare = false
};

// A mistake in the calling code. The transaction and the connections are as they were.
class UsageError : public Error {
 public:
  UsageError(Misuse misuse, Text text) : Error(std::move(text)), misuse_(misuse) {}

  Misuse misuse() const noexcept { return misuse_; }

 private:
  Misuse misuse_;
};

}  // namespace tmd
