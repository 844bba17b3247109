// recovery/restore_points.hpp: a position in each database's own log, all taken behind the gate.
//
// Invariant: the audit trail has the request before any database is touched, and the positions
// before the operator hears of them.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "recovery/gate.hpp"
#include "recovery/site.hpp"

namespace tmd::recovery {

class RestorePoints {
 public:
  struct Request {
    std::string name;
    std::set<std::string> resources;  // empty for all
    std::string actor;
    std::string reason;
  };

  struct Result {
    std::string refusal;
    std::map<std::string, std::string> positions;  // by resource; empty after a refusal
  };

  using Answer = std::function<void(const Result&)>;

  RestorePoints(Gate& gate, LogWriter& log, Sites& sites) : gate_(gate), log_(log), sites_(sites) {}

  void create(Request request, Answer answer, Time now);

 private:
  struct Attempt {
    Request request;
    Answer answer;
    Result result;
    std::size_t awaited = 0;
  };

  std::string objection_to(const Request& request) const;
  void mark_all(Time now);
  void marked(const std::string& resource, const xa::Mark& mark, Time now);
  void conclude(const std::string& refusal, Time now);
  void note(const Request& request, std::string result, Time now);

  Gate& gate_;
  LogWriter& log_;
  Sites& sites_;
  std::optional<Attempt> attempt_;
};

}  // namespace tmd::recovery
