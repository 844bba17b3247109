// admin-cli/operate.hpp: the commands that change something. The daemon audits each one.
#pragma once

#include <string>

#include "admin-cli/commands.hpp"

namespace tmd::cli {

struct OperateOptions {
  std::string target;
  std::string resource;
  std::string reason;
  bool yes = false;
  bool force = false;
  std::string result;  // of a saga's action that is skipped
};

// Throws unless they are fit for the audit trail.
void check_texts(const OperateOptions& options);

// Asks on the terminal, and throws unless the answer is yes.
void confirm();

// The actor, for a command that audits without the daemon.
std::string os_user();

enum class Verb { Commit, Abort, Forget };

void resolve(const GlobalOptions& global, Verb verb, OperateOptions options);

// A resource's present database, or the log if there is no target.
void accept(const GlobalOptions& global, const OperateOptions& options);

// Waits until no transaction uses the resource.
void drain(const GlobalOptions& global, const OperateOptions& options, std::chrono::seconds wait);
void undrain(const GlobalOptions& global, const OperateOptions& options);

// Waits until another daemon leads.
void hand_over(const GlobalOptions& global, const OperateOptions& options);

void recover(const GlobalOptions& global);

}  // namespace tmd::cli
