// tmd/inspection_look.hpp: one look into one database, for the daemon and for tmctl without it.
#pragma once

#include <memory>
#include <string>

#include "tmd/config.hpp"
#include "xa/inspection.pb.h"
#include "xa/inspector.hpp"
#include "xa/waits.hpp"

namespace tmd::daemon {

struct Look {
  wire::Inspection::Database answer;
  xa::Waits waits;
};

// What a config's sagas and routes need in one database.
struct WorkNeeds {
  WorkNeeds(const Config& config, const xa::ResourceInfo& resource);

  xa::ResourceConfig account;
  std::vector<xa::WorkTable> tables;
};

// Does not connect yet.
std::unique_ptr<xa::Inspector> make_inspector(const xa::ResourceConfig& config);

// Each connects, reads and disconnects. A failure is the answer's trouble.
Look look_at_activity(const xa::ResourceConfig& config, xa::Branches live);
wire::Inspection::Database look_at_health(const xa::ResourceConfig& config, const WorkNeeds& needs);

wire::Inspection::Database unread(const std::string& resource, const std::string& trouble);

}  // namespace tmd::daemon
