#include "adapters/common/sql_inspector.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>

#include "xa/branch_sql.hpp"

namespace tmd::adapters {

std::vector<xa::Diagnosis> SqlInspector::checkup() {
  const xa::Fitness fitness = database_->inspect();
  std::vector<xa::Diagnosis> checks{
      {"connection", Grade::Ok,
       fmt::format("{}, as {}", value("SELECT version()"), database_->grantee())},
      unless(fitness.unusable.empty(), "a primary, whose prepared branches tmd can list",
             {"server", Grade::Fault, fitness.unusable,
              "Prompt: tmd can finish no branch here, and refuses the resource."})};
  if (fitness.unusable.empty()) {
    checks.push_back(
        unless(fitness.unsafe.empty(), "its version and settings keep a commit",
               {"durability", Grade::Fault, fitness.unsafe,
                "Atomic: a crash could split a transaction, so tmd lets none start."}));
  }
  checks.push_back(check_tables());
  for (xa::Diagnosis& check : own_checks()) checks.push_back(std::move(check));
  return checks;
}

std::string SqlInspector::table_trouble() {
  const std::optional<DatabaseError> error = database_->try_tables();
  return error ? xa::describe(*error) : database_->check_tables(false);
}

xa::Diagnosis SqlInspector::check_tables() {
  if (!info_.has_tables()) {
    return {"tables", Grade::Warning, "the config says witness = false",
            "Truthful: nothing proves how a vanished branch ended, and rescue can rarely decide.",
            "Remove that line, and run the SQL that \"tmctl setup\" prints."};
  }
  const std::string gap = table_trouble();
  return unless(
      gap.empty(), "tmd can use its tables",
      {"tables", Grade::Fault, gap,
       "Truthful: unless it may create them at its first start, tmd refuses the resource.",
       "Run the SQL that \"tmctl setup\" prints."});
}

xa::Diagnosis SqlInspector::check_ending(bool allowed, const std::string& grant) const {
  return unless(allowed, "tmd may end a hung client's connection",
                {"takeover", Grade::Warning, "tmd may not end other accounts' connections",
                 "Prompt: a hung client keeps its locks past its timeout, until a DBA ends it.",
                 fmt::format("GRANT {} TO {};", grant, database_->grantee())});
}

std::vector<std::string> SqlInspector::column(const std::string& sql) {
  std::vector<std::string> values;
  for (Row& row : query(sql)) values.push_back(std::move(row.at(0)));
  return values;
}

xa::Diagnosis SqlInspector::unless(bool well, std::string otherwise, xa::Diagnosis gap) {
  if (!well) return gap;
  return {std::move(gap.subject), Grade::Ok, std::move(otherwise)};
}

std::string SqlInspector::some_of(const std::vector<std::string>& names) {
  constexpr std::size_t kShown = 10;
  if (names.size() <= kShown) return fmt::format("{}", fmt::join(names, ", "));
  return fmt::format("{} and {} more", fmt::join(std::span(names).first(kShown), ", "),
                     names.size() - kShown);
}

std::optional<xa::Duration> milliseconds(const std::string& text) {
  xa::Duration::rep count = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), count).ec != std::errc()) return {};
  return xa::Duration(count);
}

void SqlInspector::grant(xa::SetupStep& step, const std::string& right,
                         const std::string& grantee) {
  step.statements.push_back(fmt::format("GRANT {} TO {}", right, grantee));
  step.removal.push_back(fmt::format("REVOKE {} FROM {}", right, grantee));
}

xa::SetupStep SqlInspector::grants(const std::vector<std::string>& rights,
                                   const std::string& account) const {
  xa::SetupStep step;
  for (const std::string& right : rights) grant(step, right, grantee_for(account));
  return step;
}

std::vector<xa::SetupStep> SqlInspector::table_steps(
    const std::string& daemon, const std::vector<std::string>& applications) const {
  const xa::SetupStep tables{
      "tmd's tables: a witness row proves that a branch committed, and an identity row ties this\n"
      "database to a log.",
      database_->table_definitions(),
      {"DROP TABLE " + database_->witness_table(), "DROP TABLE " + database_->identity_table()}};
  xa::SetupStep for_daemon{"The daemon reads and prunes witnesses, and keeps the identity row."};
  for (const std::string& right : database_->table_rights()) grant(for_daemon, right, daemon);
  xa::SetupStep for_applications{
      "Each account that applications use (--application) inserts witnesses."};
  for (const std::string& application : applications) {
    grant(for_applications, "INSERT ON " + database_->witness_table(), application);
  }
  return {tables, for_daemon, for_applications};
}

}  // namespace tmd::adapters
