// workflows/sagas/calls.hpp: how an errand is carried out, and what its answers mean.
#pragma once

#include <span>

#include "workflows/attempt.hpp"
#include "workflows/http.hpp"
#include "workflows/sagas/runtime.hpp"
#include "xa/work.hpp"

namespace tmd::sagas {

// These block. The step's statements and its guard row are one transaction.
StepResult run_sql(const Errand& errand, xa::WorkConnection& database, const xa::Warrant& warrant);
bool erase_guard_rows(std::span<const std::string> ids, xa::WorkConnection& database,
                      const xa::Warrant& warrant);

// The ids of the next page of sagas' rows, in order. None after a failure.
using GuardRows = std::optional<std::vector<std::string>>;
GuardRows list_guard_rows(const std::string& after, xa::WorkConnection& database,
                          const xa::Warrant& warrant);

// The same for each attempt. Throws xa::Problem if a value is missing.
workflows::HttpRequest http_request(const Errand& errand, const std::string& base_url);
StepResult read_http_answer(const Errand& errand, const workflows::Attempt& attempt);

}  // namespace tmd::sagas
