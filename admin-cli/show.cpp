// tmctl show: one transaction and each of its branches.
#include <fmt/core.h>

#include "admin-cli/output.hpp"
#include "admin-cli/transaction_view.hpp"

namespace tmd::cli {

void show(const GlobalOptions& global, const std::string& name) {
  const std::optional<xa::TxId> id = transaction_named(name);
  if (!id) {
    throw Failure(
        Exit::Usage,
        xa::Problem(fmt::format("\"{}\" is not a transaction id or a branch name", name), "",
                    "Both start with \"tmd1-\". \"tmctl list\" shows unfinished ones."));
  }
  const wire::Transaction found = inquire(global, *id);
  print(global.json ? to_json(found) : to_text(*id, found));
}

}  // namespace tmd::cli
