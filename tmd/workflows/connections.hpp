// tmd/workflows/connections.hpp: how sagas and the outbox come by a database that they may work on.
#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "xa/work.hpp"

namespace tmd::recovery {
class Engine;
}

namespace tmd::workflows {

struct Clearance {
  std::string obstacle;  // why no work may start there now; empty if it may
  xa::Warrant warrant;
};

// On the engine's thread. The resource need not be in the config.
Clearance clearance(const recovery::Engine& engine, const std::string& resource);

// Not yet open. A stop, from any thread, breaks off what it waits for.
std::unique_ptr<xa::WorkConnection> make_connection(const xa::ResourceConfig& account,
                                                    std::stop_token stop,
                                                    Isolation isolation = Isolation::Default);

}  // namespace tmd::workflows
