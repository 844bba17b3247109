#include "client/complaints.hpp"

#include <fmt/format.h>

#include <utility>

#include "xa/problem.hpp"

namespace tmd::client {

void throw_outcome(const std::string& id, const xa::Committer::Conclusion& conclusion) {
  const xa::Cause& cause = conclusion.cause;
  if (conclusion.outcome == Outcome::RolledBack) {
    throw RolledBack({id, fmt::format("transaction {} was rolled back", id), cause.reason,
                      cause.retryable ? "Run it again." : ""},
                     cause.resource, cause.error, cause.retryable);
  }
  if (conclusion.outcome == Outcome::Mixed) {
    throw HeuristicMixed(
        {id, fmt::format("transaction {} has a mixed outcome", id), cause.reason,
         fmt::format("Do not run it again. \"tmctl show {}\" shows each branch to a DBA.", id)},
        conclusion.damaged);
  }
  throw OutcomeUnknown(
      {id, fmt::format("the outcome of transaction {} is not known yet", id), cause.reason,
       fmt::format("It will be committed everywhere or nowhere. Before you run it again, ask "
                   "Client::outcome() or \"tmctl show {}\".",
                   id)});
}

UsageError already_ended(const std::string& id, std::string_view action, Outcome outcome) {
  return {Misuse::AlreadyEnded,
          {id, fmt::format("cannot {} transaction {}", action, id),
           fmt::format("it has already ended, and its outcome is \"{}\"", to_string(outcome))}};
}

UsageError cannot(const std::string& id, std::string_view action, std::string detail) {
  return {Misuse::InvalidArgument,
          {id, fmt::format("cannot {} transaction {}", action, id), std::move(detail)}};
}

UsageError of_parent(const std::string& id, std::string_view action) {
  return cannot(id, action, "it belongs to the parent of this process");
}

UsageError cannot_enlist(Misuse misuse, const std::string& id, std::string_view resource,
                         std::string detail) {
  return {misuse,
          {id, fmt::format("cannot enlist \"{}\"", xa::printable(resource)), std::move(detail)}};
}

}  // namespace tmd::client
