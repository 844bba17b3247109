// admin-cli/reference.hpp: tmctl's man page and shell completion, read off its command line's
// definition so that they cannot drift from it. The files in packaging/ ask for them:
//
//   tmctl --manual                     the sections OPTIONS and COMMANDS, in roff
//   tmctl --complete WORD... PREFIX    what may follow those words, one a line
#pragma once

#include <span>
#include <string>

namespace CLI {
class App;
}

namespace tmd::cli {

// Whether the arguments asked for either. If so, it is printed.
bool print_reference(const CLI::App& app, std::span<const std::string> arguments);

}  // namespace tmd::cli
