// tmctl show: one transaction and each of its branches.
#include <fmt/core.h>

#include "admin-cli/daemon.hpp"
#include "admin-cli/output.hpp"
#include "xa/ids.hpp"

namespace tmd::cli {
namespace {

xa::TxId transaction_named(const std::string& name) {
  if (const auto id = xa::TxId::parse(name)) return *id;
  if (const auto branch = xa::BranchId::parse(name)) return branch->tx;
  throw Failure(
      Exit::Usage,
      xa::Problem(fmt::format("\"{}\" is not a transaction id or a branch name", name), "",
                  "Both start with \"tmd1-\". \"tmctl list\" shows unfinished ones."));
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
    table.push_back({name.str(), branch.read_only() ? "read" : "write",
                     words(wire::Branch::State_descriptor(), branch.state()), branch.note()});
  }
  return '\n' + to_text(table);
}

}  // namespace

void show(const GlobalOptions& global, const std::string& name) {
  const xa::TxId id = transaction_named(name);
  wire::Request request;
  request.mutable_inquire()->set_id(id.str());
  const wire::Transaction found = ask(global, request, wire::Response::kTransaction).transaction();
  print(global.json ? to_json(found) : to_text(summary(id, found)) + branches(id, found));
}

}  // namespace tmd::cli
