#include "adapters/outbox/inbox.hpp"

#include <set>

#include "adapters/guard/sql.hpp"
#include "adapters/outbox/statement.hpp"

namespace tmd::outbox {
namespace {

using Parcels = std::span<const Parcel>;
using Group = std::span<const Parcel* const>;
using workflows::Attempt;

// A consumer's helper claims the bare id in the same table.
constexpr std::string_view kClaimPrefix = "tmd_inbox:";

constexpr std::size_t kInboxRound = 1000;

// Rows go in statements of 256, 64, 16, 4 and 1, so that few need to stay prepared.
constexpr std::size_t kMostRows = 256;

// What a row adds to a packet beside its payload, at most.
constexpr std::size_t kRowOverhead = 700;

std::string claim_of(const Parcel& parcel) { return std::string(kClaimPrefix) + parcel.id; }

std::string repeated(std::string_view item, std::size_t count) {
  std::string list(item);
  for (std::size_t i = 1; i < count; ++i) list.append(", ").append(item);
  return list;
}

// One round, on one connection.
class Deposit {
 public:
  Deposit(xa::WorkConnection& connection, const std::string& topic, std::chrono::seconds remember)
      : connection_(connection),
        words_(connection.info()),
        guard_(connection.info().dialect, connection.info().schema),
        inbox_(inbox_table(connection.info()).name),
        topic_(words_.name(topic)),
        remember_(remember),
        largest_packet_(words_.postgres ? 1 << 30 : packet_limit()) {}

  // All or none.
  void insert(Parcels parcels) {
    std::vector<const Parcel*> fresh;
    for (const Parcel& parcel : parcels) fresh.push_back(&parcel);
    try {
      return commit_rows(fresh);
    } catch (const xa::WorkError& error) {
      if (error.kind != xa::WorkError::Kind::Duplicate) throw;
      const std::set<std::string> claimed = claimed_among(parcels);
      if (claimed.empty()) throw;
      std::erase_if(fresh, [&](const Parcel* one) { return claimed.contains(claim_of(*one)); });

      // A write makes this commit wait until the one that it has seen is on the disk too.
      const xa::WorkStatement touch{guard_.lock(*claimed.begin(), remember_), {}, false};
      connection_.run({&touch, 1}, patiently());
    }
    commit_rows(fresh);
  }

  // Whether they can be written, whatever the messages.
  bool tables_work() try {
    std::vector<xa::WorkStatement> statements;
    for (const auto& trials : {inbox_table(connection_.info()).trials, guard_.trials()}) {
      for (const std::string& sql : trials) statements.push_back({sql});
    }
    connection_.run(statements, patiently());
    connection_.rollback();
    return true;
  } catch (const xa::WorkError&) {
    return false;
  }

 private:
  std::size_t packet_limit() {
    return number_in(
        connection_.look({"SELECT @@max_allowed_packet"}, patiently()).rows.at(0).at(0));
  }

  // In the order of their ids, the claims fill the index's last page instead of splitting it.
  void commit_rows(const std::vector<const Parcel*>& parcels) {
    std::vector<const Parcel*> by_id = parcels;
    std::ranges::sort(by_id, {}, &Parcel::id);
    std::vector<xa::WorkStatement> statements;
    in_groups(by_id, [&](Group group) { statements.push_back(claims_of(group)); });
    in_groups(parcels, [&](Group group) { statements.push_back(rows_of(group)); });
    run_all(connection_, statements);
    connection_.commit(patiently());
  }

  void in_groups(Group parcels, const auto& use) {
    while (!parcels.empty()) {
      const std::size_t count = rows_that_fit(parcels);
      use(parcels.first(count));
      parcels = parcels.subspan(count);
    }
  }

  // The server would hang up on a packet that is too large, which looks like an outage.
  std::size_t rows_that_fit(Group parcels) {
    for (std::size_t count = kMostRows; count > 0; count /= 4) {
      if (count > parcels.size()) continue;
      std::size_t size = 0;
      for (const Parcel* parcel : parcels.first(count)) {
        size += parcel->payload.size() + kRowOverhead;
      }
      if (size <= largest_packet_) return count;
    }
    connection_.rollback();
    throw xa::WorkError(
        xa::WorkError::Kind::Business,
        fmt::format("its payload is over the inbox's max_allowed_packet, {}", largest_packet_));
  }

  xa::WorkStatement claims_of(Group parcels) const {
    xa::WorkStatement claims{guard_.claim_many(parcels.size(), remember_)};
    for (const Parcel* parcel : parcels)
      claims.parameters.push_back(words_.name(claim_of(*parcel)));
    return claims;
  }

  xa::WorkStatement rows_of(Group parcels) const {
    xa::WorkStatement rows{
        words_.sql("INSERT INTO {} (message_id, topic, message_key, payload) VALUES " +
                       repeated("(?, ?, ?, ?)", parcels.size()),
                   inbox_)};
    rows.parameters.reserve(4 * parcels.size());
    for (const Parcel* parcel : parcels) {
      rows.parameters.push_back(text_value(parcel->id));
      rows.parameters.push_back(topic_);
      rows.parameters.push_back(parcel->key.empty() ? xa::SqlValue{} : words_.name(parcel->key));
      rows.parameters.push_back(bytes_value(parcel->payload));
    }
    return rows;
  }

  std::set<std::string> claimed_among(Parcels parcels) {
    std::vector<std::string> ids;
    for (const Parcel& parcel : parcels) ids.push_back(claim_of(parcel));
    std::set<std::string> claimed;
    for (auto& row : connection_.look({guard_.present(ids), {}, false}, patiently()).rows) {
      claimed.insert(std::move(row[0].text));
    }
    return claimed;
  }

  xa::WorkConnection& connection_;
  const Phrases words_;
  const guard::Sql guard_;
  const std::string inbox_;
  const xa::SqlValue topic_;
  const std::chrono::seconds remember_;
  const std::size_t largest_packet_;
};

class InboxCarrier final : public Carrier {
 public:
  InboxCarrier(Connect connect, std::string topic, std::chrono::seconds remember)
      : connect_(std::move(connect)), topic_(std::move(topic)), remember_(remember) {}

  Manner manner() const override { return {kInboxRound, true, true}; }

  std::vector<Outcome> carry(const std::vector<Parcel>& parcels) override {
    std::size_t done = 0;
    std::optional<Attempt> failure;
    try {
      Deposit deposit(connect_(), topic_, remember_);
      failure = insert_up_to_a_failure(deposit, parcels, done);
    } catch (const xa::WorkError& error) {
      failure = {Attempt::Result::Unreachable, error.what()};
    }
    std::vector<Outcome> outcomes;
    for (std::size_t i = 0; i < parcels.size(); ++i) {
      outcomes.push_back({parcels[i].ticket, i < done ? Attempt{Attempt::Result::Done}
                                                      : std::exchange(failure, std::nullopt)});
    }
    return outcomes;
  }

 private:
  // PostgreSQL quotes it, and a payload belongs in no log.
  static std::string without_row(const std::string& message) {
    return message.substr(0, message.find(" Failing row contains"));
  }

  // It halves what fails, until that is one message. It throws what is no message's fault.
  static std::optional<Attempt> insert_up_to_a_failure(Deposit& deposit, Parcels parcels,
                                                       std::size_t& done) {
    using Kind = xa::WorkError::Kind;
    for (std::size_t count = parcels.size(); done < parcels.size();) {
      count = std::min(count, parcels.size() - done);
      try {
        deposit.insert(parcels.subspan(done, count));
        done += count;
      } catch (const xa::WorkError& error) {
        const bool refused = error.kind == Kind::Business || error.kind == Kind::Duplicate;
        if (!refused && (error.kind != Kind::Transient || !deposit.tables_work())) throw;
        count /= 2;
        if (count > 0) continue;
        return Attempt{refused ? Attempt::Result::Refused : Attempt::Result::Failed,
                       without_row(error.what())};
      }
    }
    return std::nullopt;
  }

  Connect connect_;
  std::string topic_;
  std::chrono::seconds remember_;
};

}  // namespace

std::unique_ptr<Carrier> make_inbox_carrier(Connect connect, std::string topic,
                                            std::chrono::seconds remember) {
  return std::make_unique<InboxCarrier>(std::move(connect), std::move(topic), remember);
}

// An id begins with its time, so the search ends long before the table does.
void prune_inbox_claims(xa::WorkConnection& connection, xa::Time published_before) {
  const guard::Sql guard(connection.info().dialect, connection.info().schema);
  const auto milliseconds = std::max<std::int64_t>(published_before.time_since_epoch().count(), 0);
  const std::string before =
      fmt::format("{}{:08x}-{:04x}", kClaimPrefix, milliseconds >> 16, milliseconds & 0xffff);
  for (std::string after(kClaimPrefix);;) {
    std::vector<std::string> ids;
    for (const auto& row :
         connection.look({guard.expired(after, before), {}, false}, patiently()).rows) {
      ids.push_back(guard::Sql::decode(row[0].text));
    }
    if (ids.empty()) return;
    const xa::WorkStatement erase{guard.erase(ids, true), {}, false};
    connection.run({&erase, 1}, patiently());
    connection.commit(patiently());
    after = ids.back();
  }
}

}  // namespace tmd::outbox
