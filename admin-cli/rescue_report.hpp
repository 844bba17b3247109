// admin-cli/rescue_report.hpp: what a rescue found and did, for people, scripts and its audit file.
#pragma once

#include <string>

#include "admin-cli/dba.hpp"
#include "admin-cli/dba.pb.h"
#include "recovery/rescue.hpp"

namespace tmd::cli {

wire::RescueReport report_on(const std::string& log, const recovery::Orphans& orphans,
                             const std::set<std::string>& gaps,
                             const recovery::Inspectors& databases);

std::string to_text(const wire::RescueReport& report);

// Appends one line to the audit file, and returns once it is on disk. Throws xa::Problem.
void audit(const RescueOptions& options, const std::string& result,
           const wire::RescueReport& report);

}  // namespace tmd::cli
