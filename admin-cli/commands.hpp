// admin-cli/commands.hpp: tmctl's commands. Each has a file of its own, and throws unless it is
// done.
#pragma once

#include <chrono>
#include <string>
#include <utility>
#include <vector>

#include <tmd/client.hpp>

#include "xa/problem.hpp"

namespace tmd::cli {

enum class Exit { Done = 0, Refused = 1, Usage = 2, Unknown = 3, Mixed = 4, NoDaemon = 5 };

// Any other xa::Problem ends tmctl with Exit::Refused.
class Failure : public xa::Problem {
 public:
  Failure(Exit exit, const xa::Problem& problem, std::string transaction = {})
      : xa::Problem(problem), exit_(exit), transaction_(std::move(transaction)) {}

  Exit exit() const { return exit_; }

  // The id of the transaction that the command had begun, if any.
  const std::string& transaction() const { return transaction_; }

 private:
  Exit exit_;
  std::string transaction_;
};

// Ends tmctl with a code other than 0, after the command has printed its result.
struct Verdict {
  Exit exit;
};

inline constexpr const char* kApplication = "tmctl";

struct GlobalOptions {
  std::string socket = "/run/tmd/tmd.sock";
  bool json = false;
  ClientOptions client{.application = kApplication};
};

struct RunOptions {
  std::vector<std::string> databases;  // NAME=URL
  std::string file = "-";
  TransactionOptions transaction;
  bool snapshot = false;
};

struct RestorePointOptions {
  std::string name;
  std::vector<std::string> resources;
  std::string reason;
};

void restore_point(const GlobalOptions& global, const RestorePointOptions& options);
void status(const GlobalOptions& global);
void list(const GlobalOptions& global);
void show(const GlobalOptions& global, const std::string& text);
void run(const GlobalOptions& global, const RunOptions& options);

}  // namespace tmd::cli
