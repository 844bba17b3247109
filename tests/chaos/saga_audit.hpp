// tests/chaos/saga_audit.hpp: holds the end of a saga against what its calls have done.
#pragma once

#include <set>
#include <string>

namespace tmd::test {

using Deeds = std::multiset<std::string>;  // such as "a.action"

// Empty if a completed saga has just the deeds of `whole`, each once; or if a compensated one has
// only actions of those, each once and each with one compensation.
std::string audit_saga(bool completed, const Deeds& deeds, const Deeds& whole);

}  // namespace tmd::test
