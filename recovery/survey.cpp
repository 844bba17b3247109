#include "recovery/survey.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

namespace tmd::recovery {
namespace {

using Standing = Survey::Standing;

constexpr const char* kWrongDatabase =
    "its URL leads to a different database than before, or tmd's tables there were lost";

bool accounts_for(const Credentials& credentials, const xa::Incarnation& stamp) {
  const auto covers = [&](const xa::Incarnation& known) {
    return known.number == stamp.number && known.token == stamp.token &&
           known.position >= stamp.position;
  };
  return covers(credentials.current) ||
         std::any_of(credentials.earlier->rbegin(), credentials.earlier->rend(), covers);
}

std::string loss_since(const xa::Incarnation& stamped, const xa::Incarnation& found) {
  if (std::tie(found.number, found.position) >= std::tie(stamped.number, stamped.position))
    return {};
  return fmt::format("it had seen the log at position {}.{}, and is now back at {}.{}",
                     stamped.number, stamped.position, found.number, found.position);
}

Survey admit(xa::Resource& database, const Credentials& credentials, bool just_connected) {
  const xa::Fitness fitness = database.inspect();
  if (!fitness.unusable.empty()) return {Standing::Refused, fitness.unusable};
  if (!credentials.distrust.empty()) return {Standing::StaleLog, credentials.distrust};

  // The lock comes first: whoever gets it then sees the last stamp of whoever had it.
  const bool locked = database.lock(credentials.log);
  std::optional<xa::Identity> row;
  if (credentials.has_tables) {
    // Tables are made only at the first contact. Later, empty ones would pass for evidence.
    const std::string gap = just_connected ? database.check_tables(!credentials.database) : "";
    if (!gap.empty()) {
      if (!credentials.database) return {Standing::Refused, gap};
      return {Standing::Mistaken, fmt::format("{}: {}", kWrongDatabase, gap)};
    }
    row = database.identity(credentials.log);
    if (credentials.database && (!row || row->database != *credentials.database)) {
      return {Standing::Mistaken, kWrongDatabase};
    }
    if (row && !credentials.pardoned && !accounts_for(credentials, row->stamp)) {
      return {Standing::StaleLog,
              fmt::format("the log is an older copy: a database has seen its incarnation {} at "
                          "position {}, which this copy lacks{}",
                          row->stamp.number, row->stamp.position,
                          credentials.shared ? " (unless this daemon has just been deposed)" : "")};
    }
  }

  // A predecessor that is paused or cut off keeps its connection. It may stamp until that has
  // ended, so the row is read again. Without a stamp, whoever has taken the lock from this
  // incarnation may be its successor or a twin, and keeps it.
  const bool outranks_holder = row ? accounts_for(credentials, row->stamp) : !credentials.returning;
  if (!locked && credentials.shared && outranks_holder) {
    const std::string refusal = database.seize_lock(credentials.log);
    if (refusal.empty()) return admit(database, credentials, false);
    return {Standing::Rival, "an earlier leader is still connected to it: " + refusal};
  }

  // Under this incarnation's own stamp, the lock is with a connection that it has given up.
  if (!locked && (credentials.shared || !row || row->stamp.token != credentials.current.token)) {
    return {Standing::Rival, "another tmd with a copy of this log is connected to it"};
  }
  if (!credentials.has_tables) return {Standing::Admitted, fitness.unsafe};

  const xa::Identity identity{row ? row->database : std::to_string(credentials.current.token),
                              credentials.current};
  if (identity != row) database.set_identity(credentials.log, identity);
  return {Standing::Admitted, fitness.unsafe, identity.database, identity.stamp,
          row && credentials.stamped ? loss_since(*credentials.stamped, row->stamp) : ""};
}

}  // namespace

Survey survey(xa::Resource& database, const Credentials& credentials) {
  const bool connect = !database.is_open();
  if (connect) database.open();
  Survey result = admit(database, credentials, connect);
  if (result.lists()) result.prepared = database.prepared();
  if (result.standing != Standing::Admitted) database.close();
  return result;
}

}  // namespace tmd::recovery
