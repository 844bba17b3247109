// tests/support/node.hpp: runs Node.js with the packages that scripts/common.sh has fetched.
#pragma once

#include "tests/support/process.hpp"

namespace tmd::test {

// `script` is relative to the source folder.
inline Command node(const std::string& script, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"node", source_dir() / script});
  return {std::move(arguments), {{"NODE_PATH", build_dir() / "node/node_modules"}}};
}

}  // namespace tmd::test
