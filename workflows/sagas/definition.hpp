// workflows/sagas/definition.hpp: a saga as an operator has defined it. docs/sagas.md has the keys.
//
// Invariant: it holds no URL and no secret, because it is kept in the log. A step only names its
// resource or service, and gets the way there from the config of the day.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "adapters/guard/rules.hpp"
#include "workflows/retry.hpp"

namespace tmd::sagas {

using guard::Call;
using xa::Duration;
using xa::kNever;
using xa::Time;

inline constexpr std::size_t kMaxSteps = 32;
inline constexpr std::size_t kMaxName = 32;  // of a saga or a step
inline constexpr std::size_t kMaxKey = 150;  // with two names and an id, it must fit a guard row
inline constexpr std::size_t kMaxInput = 64 << 10;
inline constexpr std::size_t kMaxResult = 16 << 10;  // of one step

// A value's name, such as "seat", "steps.flight.id" or "saga.key". See values.hpp.
using Reference = std::string;

struct Query {
  std::string sql;  // one statement, with its dialect's placeholders
  std::vector<Reference> parameters;
  std::optional<std::uint64_t> rows;  // that it must match
};

// The target and the strings in the body may hold references, in braces.
struct Request {
  std::string method;
  std::string target;
  std::string body;  // JSON; if empty, the input
};

struct Work {
  std::vector<Query> queries;
  std::optional<Request> request;

  bool empty() const { return queries.empty() && !request; }
};

struct Place {
  bool http = false;  // a service, or else a resource
  std::string name;

  friend bool operator==(const Place&, const Place&) = default;
  friend bool operator<(const Place& left, const Place& right) {
    return std::tie(left.http, left.name) < std::tie(right.http, right.name);
  }
};

struct Step {
  std::string name;
  Place place;
  Work action;
  Work compensation;
  Work confirmation;
  bool pivot = false;
  workflows::RetryPolicy retry;
  Duration timeout{};  // of one attempt

  // HTTP statuses.
  std::optional<std::set<int>> fails_on;
  std::set<int> pending_on;

  // A fence has none.
  const Work& work(Call call) const {
    return call == Call::Action ? action : call == Call::Compensation ? compensation : confirmation;
  }
};

struct Definition {
  std::string name;
  std::vector<Step> steps;  // at least one
  std::optional<Duration> deadline;
  std::map<Reference, std::string> input_types;  // as Json::is() names them
  bool restricted = false;                       // to some of the applications

  // seal() works out the rest.
  std::string digest;
  std::size_t point_of_no_return = 0;        // the pivot, or else the last step
  std::set<Reference> inputs;                // what the steps take from the input
  std::set<Reference> url_inputs;            // those of them that go into a URL
  std::vector<std::set<Reference>> results;  // what the steps take from each step
};

using SharedDefinition = std::shared_ptr<const Definition>;

// For a saga. A step's name has no hyphen either, because references hold it.
bool is_name(std::string_view name);

SharedDefinition seal(Definition definition);

struct Settings {
  std::map<std::string, SharedDefinition> definitions;
  Duration retention = std::chrono::days(1);  // of a finished saga, and its guard rows
  std::size_t most_unfinished = 1'000'000;
  std::size_t most_input_bytes = 1 << 30;  // of those together
};

}  // namespace tmd::sagas
