#include "tmd/inspection_look.hpp"

#include <fmt/format.h>

#include <mutex>

#include "adapters/guard/provision.hpp"
#include "adapters/mysql/inspector.hpp"
#include "adapters/postgres/inspector.hpp"
#include "adapters/xopen/daemon/inspector.hpp"
#include "xa/wire.hpp"

namespace tmd::daemon {
namespace {

using Answer = wire::Inspection::Database;
using xa::utf8;

void fill(const xa::Lock& lock, wire::Party::Lock& out) {
  out.set_schema(utf8(lock.schema));
  out.set_table(utf8(lock.table));
  out.set_mode(utf8(lock.mode));
}

void fill(const xa::Party& party, wire::Party& out) {
  out.set_key(utf8(party.key));
  out.set_branch(utf8(party.branch));
  out.set_prepared(party.prepared);
  out.set_connection(party.connection);
  out.set_account(utf8(party.account));
  out.set_application(utf8(party.application));
  out.set_host(utf8(party.host));
  out.set_state(utf8(party.state));
  if (party.age) out.set_age_ms(party.age->count());
  for (const xa::Lock& lock : party.locks) fill(lock, *out.add_locks());
  out.set_more_locks(party.more_locks);
  if (party.wanted) fill(*party.wanted, *out.mutable_wanted());
  if (party.waited) out.set_waited_ms(party.waited->count());
  for (const std::string& key : party.blocked_by) out.add_blocked_by(utf8(key));
}

xa::Diagnosis check_table(const xa::ResourceConfig& account, const xa::WorkTable& table) {
  const std::string subject = table.name.substr(table.name.rfind('.') + 1);
  const std::string trouble = adapters::table_trouble(account, table);
  if (trouble.empty()) return {subject, xa::Diagnosis::Grade::Ok, "tmd can use it"};
  return {subject, xa::Diagnosis::Grade::Warning, trouble,
          "Prompt: unless tmd may create it, the sagas and routes that need it wait.",
          "Run the SQL that \"tmctl setup\" prints."};
}

template <class Read>
Answer look(const xa::ResourceConfig& config, Read read) {
  try {
    const std::unique_ptr<xa::Inspector> inspector = make_inspector(config);
    inspector->resource().open();
    Answer answer;
    answer.set_resource(config.info.name);
    read(*inspector, answer);
    return answer;
  } catch (const std::exception& error) {
    return unread(config.info.name, error.what());
  }
}

}  // namespace

std::unique_ptr<xa::Inspector> make_inspector(const xa::ResourceConfig& config) {
  if (config.info.dialect == Dialect::XOpen) return xopen::make_inspector(config);
  static std::mutex mutex;  // Connector/C++ makes its driver at first use, unguarded
  const std::scoped_lock lock(mutex);
  return config.info.dialect == Dialect::PostgreSQL ? postgres::make_inspector(config)
                                                    : mysql::make_inspector(config);
}

Look look_at_activity(const xa::ResourceConfig& config, xa::Branches live) {
  Look found;
  found.answer = look(config, [&](xa::Inspector& inspector, Answer& answer) {
    const xa::Activity activity = inspector.activity(live);
    found.waits = xa::waits_in(config.info.name, activity);
    for (const xa::Party& party : activity.parties) {
      wire::Party& out = *answer.add_parties();
      fill(party, out);
      if (party.connection.empty() || !party.branch.empty()) continue;
      out.set_next(fmt::format("Have its application end it, or roll it back with: {};",
                               inspector.sql_to_end(party.connection)));
    }
    for (const std::string& text : activity.blind_spots) answer.add_blind_spots(utf8(text));
  });
  return found;
}

WorkNeeds::WorkNeeds(const Config& config, const xa::ResourceInfo& resource)
    : tables(work_tables(config, resource)) {
  if (!tables.empty()) account = config.work_logins.at(resource.name).worker;
}

Answer look_at_health(const xa::ResourceConfig& config, const WorkNeeds& needs) {
  return look(config, [&](xa::Inspector& inspector, Answer& answer) {
    std::vector<xa::Diagnosis> checks = inspector.checkup();
    for (const xa::WorkTable& table : needs.tables)
      checks.push_back(check_table(needs.account, table));
    for (const xa::Diagnosis& check : checks) {
      wire::Diagnosis& out = *answer.add_checks();
      out.set_subject(check.subject);
      out.set_grade(static_cast<wire::Diagnosis::Grade>(check.grade));
      out.set_finding(utf8(check.finding));
      out.set_cost(check.cost);
      out.set_remedy(utf8(check.remedy));
    }
  });
}

Answer unread(const std::string& resource, const std::string& trouble) {
  Answer answer;
  answer.set_resource(resource);
  answer.set_trouble(utf8(trouble));
  return answer;
}

}  // namespace tmd::daemon
