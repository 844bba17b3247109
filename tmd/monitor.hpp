// tmd/monitor.hpp: the health and metrics pages. docs/operations.md describes them.
//
// Invariant: a label is a word from this program or a resource's name, so none needs escaping.
#pragma once

#include <map>
#include <string>
#include <utility>

#include "tmd/conversation.hpp"
#include "tmd/http.hpp"

namespace tmd::daemon {

class Exposition;

class Monitor {
 public:
  explicit Monitor(const Reception& reception) : reception_(reception) {}

  Page page(std::string_view path);

 private:
  struct Leftovers;
  using Sightings = std::map<std::pair<std::string, std::string>, xa::Time>;

  // Empty if it is ready.
  std::string why_unready() const;

  void expose_daemon(Exposition& out) const;
  void expose_engine(Exposition& out, const recovery::Engine& engine, const Clock& clock);
  void count_unclaimed(const recovery::Engine& engine, xa::Time now,
                       std::map<std::string, Leftovers>& leftovers);

  const Reception& reception_;
  Sightings unclaimed_since_;  // by resource and name
};

}  // namespace tmd::daemon
