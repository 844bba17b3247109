#include "admin-cli/transaction_view.hpp"

#include <fmt/format.h>

#include "adapters/mysql/sql.hpp"
#include "admin-cli/output.hpp"

namespace tmd::cli {
namespace {

std::string note_on(const wire::Branch& branch) {
  if (branch.forced().empty()) return branch.note();
  return fmt::format("forced to {}{}{}", branch.forced(), branch.note().empty() ? "" : "; ",
                     branch.note());
}

Table summary(const xa::TxId& id, const wire::Transaction& transaction) {
  Table table{{"transaction", id.str()},
              {"begun", timestamp(id.begun)},
              {"outcome", words(wire::Outcome_descriptor(), transaction.outcome())}};
  if (!transaction.reason().empty()) table.push_back({"reason", transaction.reason()});
  if (!transaction.client().empty()) table.push_back({"client", transaction.client()});
  return table;
}

std::string branches(const xa::TxId& id, const wire::Transaction& transaction) {
  if (transaction.branches().empty()) return {};
  Table table{{"BRANCH", "ACCESS", "STATE", "NOTE"}};
  for (const wire::Branch& branch : transaction.branches()) {
    const xa::BranchId name{id, static_cast<xa::BranchNumber>(branch.number()), branch.resource()};
    table.push_back({name.str(),
                     branch.read_only()       ? "read"
                     : branch.last_resource() ? "last"
                                              : "write",
                     words(wire::Branch::State_descriptor(), branch.state()), note_on(branch)});
  }
  return '\n' + to_text(table);
}

}  // namespace

std::string plain_name(const std::string& text) {
  std::string name = text.starts_with('\'') ? text.substr(0, text.rfind(',')) : text;
  std::erase_if(name, [](char c) { return c == mysql::kXidPadding || c == '\'' || c == ','; });
  const std::optional<xa::BranchId> branch = xa::BranchId::parse(name);
  return branch && (text == mysql::xid_data(*branch) || text == mysql::xid(*branch)) ? name : text;
}

std::optional<xa::TxId> transaction_named(const std::string& name) {
  if (const auto branch = xa::BranchId::parse(name)) return branch->tx;
  return xa::TxId::parse(name);
}

wire::Transaction inquire(const GlobalOptions& global, const xa::TxId& id) {
  wire::Request request;
  request.mutable_inquire()->set_id(id.str());
  return ask(global, request, wire::Response::kTransaction).transaction();
}

std::string to_text(const xa::TxId& id, const wire::Transaction& transaction) {
  return to_text(summary(id, transaction)) + branches(id, transaction);
}

}  // namespace tmd::cli
