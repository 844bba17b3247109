// admin-cli/transaction_view.hpp: one transaction and its branches, as people see them.
#pragma once

#include <optional>
#include <string>

#include "admin-cli/daemon.hpp"
#include "xa/ids.hpp"

namespace tmd::cli {

// One of tmd's own XIDs, as XA RECOVER shows it or as XA COMMIT takes it, becomes its branch's
// name. Any other text stays as it is.
std::string plain_name(const std::string& text);

// `name` is a transaction's id or the name of one of its branches.
std::optional<xa::TxId> transaction_named(const std::string& name);

wire::Transaction inquire(const GlobalOptions& global, const xa::TxId& id);

std::string to_text(const xa::TxId& id, const wire::Transaction& transaction);

}  // namespace tmd::cli
