// tests/simulation/sagas/places.hpp: the databases and the service that sagas call, and the referee
// of what takes effect there. Each place has guard rows, and goes by the real rules for them.
#pragma once

#include <map>
#include <set>
#include <string>

#include "tests/simulation/stage.hpp"
#include "workflows/sagas/runtime.hpp"

namespace tmd::simulation {

using sagas::Call;
using sagas::Errand;
using sagas::StepResult;

// All that is true of one saga, whatever any log says.
struct Truth {
  sagas::SharedDefinition definition;
  std::optional<std::size_t> doomed;  // the step whose action is always turned down
  std::string id;                     // once its start is durable
  bool turned = false;                // durably
  bool overruled = false;             // an operator has gone against the evidence
  std::optional<sagas::Stage> told;   // the end that a client has heard of
  std::set<std::pair<std::size_t, Call>> effects;
  std::map<std::size_t, std::string> results;

  bool has(std::size_t step, Call call) const { return effects.contains({step, call}); }

  // These two throw Violation.
  void take_effect(const Errand& errand);
  void check_end(sagas::Stage end) const;
};

class Places {
 public:
  explicit Places(Stage& stage) : stage_(stage) {}

  // Each is the call's arrival. A database takes only that of the incarnation whose stamp it bears.
  StepResult call_database(const Errand& errand, std::uint32_t incarnation);
  int call_service(const Errand& errand, std::string& body);

  bool erase(const std::string& database, const std::vector<std::string>& ids,
             std::uint32_t incarnation);

  std::map<std::string, Truth> truths;          // by record name
  std::map<std::string, std::uint32_t> stamps;  // by database
  std::size_t rows_in_databases() const { return database_rows_.size(); }

 private:
  struct Row {
    guard::State state = guard::State::New;
    std::string result;
  };

  Truth& truth_of(const Errand& errand);
  bool turns_down(const Errand& errand);
  void work(const Errand& errand, Row& row);

  Stage& stage_;
  std::map<std::string, Row> database_rows_;
  std::map<std::string, Row> service_rows_;
};

}  // namespace tmd::simulation
