#include "tests/chaos/saga_audit.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tmd::test {

std::string audit_saga(bool completed, const Deeds& deeds, const Deeds& whole) {
  Deeds undone;
  for (const std::string& deed : whole) {
    if (!deed.ends_with(".action") || !deeds.contains(deed)) continue;
    undone.insert({deed, deed.substr(0, deed.find('.')) + ".compensation"});
  }
  if (deeds == (completed ? whole : undone)) return {};
  return fmt::format("is {}, and has done: {}", completed ? "completed" : "compensated",
                     fmt::join(deeds, ", "));
}

}  // namespace tmd::test
