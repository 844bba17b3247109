// admin-cli/sagas.hpp: tmctl saga.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "admin-cli/operate.hpp"

namespace tmd::cli {

struct SagaTarget {
  std::string name;
  std::string key;
  bool wait = false;
  std::optional<unsigned> timeout;  // of the wait, in seconds
};

// With a wait, these two end tmctl with the saga's outcome.
void saga_start(const GlobalOptions& global, const SagaTarget& target, const std::string& input);
void saga_show(const GlobalOptions& global, const SagaTarget& target);

// `states` are in lower case. Without any, those that have not ended.
void saga_list(const GlobalOptions& global, const std::string& name,
               const std::vector<std::string>& states);

enum class SagaVerb { Retry, Skip, Abort, Deny };

void saga_operate(const GlobalOptions& global, SagaVerb verb, const SagaTarget& target,
                  OperateOptions options);
void saga_retry_parked(const GlobalOptions& global, const std::string& name,
                       OperateOptions options);

}  // namespace tmd::cli
