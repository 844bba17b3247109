#include "adapters/outbox/sql_source.hpp"

#include <fmt/format.h>

#include <limits>
#include <map>

#include "adapters/common/sql_resource.hpp"
#include "adapters/outbox/statement.hpp"
#include "adapters/postgres/catalog.hpp"

namespace tmd::outbox {
namespace {

using Statements = std::vector<xa::WorkStatement>;

constexpr std::size_t kSmallPayload = 4096;
constexpr std::size_t kMaxReasonSize = 1000;
constexpr std::int64_t kAnyTurn = std::numeric_limits<std::int64_t>::max();

// Fit for any database's encoding.
std::string in_ascii(const std::string& reason) {
  std::string text = reason.substr(0, kMaxReasonSize);
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return text;
}

class SqlSource final : public Source {
 public:
  SqlSource(xa::WorkConnection& connection, xa::LogId log, const std::string& topic)
      : connection_(connection), words_(connection.info()), topic_(words_.name(topic)) {
    const std::string lock = adapters::log_lock_name(log, connection.info().name + '/' + topic);
    words_.postgres ? claim_on_postgres(lock) : claim_on_mysql(lock);
    keep_out_other_logs(adapters::log_lock_name(0, words_.outbox + '/' + topic));
  }

  std::vector<Lane> lanes(bool parked) override {
    std::vector<Lane> found;
    for (auto& row : look(words_.sql("SELECT lane, max(turn) FROM {} {} WHERE topic = ? AND "
                                     "state = ? GROUP BY lane",
                                     words_.outbox, words_.by_order()),
                          {topic_, number_value<int>(parked ? kParked : kAside)})) {
      found.push_back({std::move(row[0].text), number_in(row[1])});
    }
    return found;
  }

  std::optional<Place> last_new() override { return last(last_new_); }
  std::optional<Place> last_in_line() override { return last(last_where("turn > 0")); }

  std::vector<Message> read_new(std::int64_t after_row, std::size_t limit) override {
    return read(kInLine, "", {0, after_row}, 0, limit);
  }

  std::vector<Message> read_line(Place after, std::size_t limit) override {
    return read(kInLine, "", after, kAnyTurn, limit);
  }

  std::vector<Message> read_lane(const std::string& name, Place after, std::size_t limit) override {
    return read(kAside, name, after, kAnyTurn, limit);
  }

  Payload payload(const Entry& entry, std::size_t most_bytes) override {
    auto rows = look(words_.sql("SELECT {} FROM {} m WHERE id = ? AND message_id = ?",
                                payload_up_to(most_bytes), words_.outbox),
                     {number_value(entry.place.row), text_value(entry.id)});
    if (rows.empty()) return {Payload::State::Gone};
    xa::SqlValue& value = rows[0][0];
    if (value.kind == xa::SqlValue::Kind::Null || value.text.size() > most_bytes) {
      return {Payload::State::TooLarge};
    }
    return {Payload::State::Read, std::move(value.text)};
  }

  void write(const Changes& changes) override {
    Statements statements;
    give_turns(line_up_, changes.lined_up, statements);
    give_turns(set_aside_, changes.set_aside, statements);
    for (const Failure& failure : changes.failed) {
      statements.push_back(
          {fail_,
           {number_value<int>(failure.parked ? kParked : kAside), number_value(failure.place.turn),
            number_value(failure.attempts), text_value(in_ascii(failure.reason)),
            number_value(failure.place.row), text_value(failure.id)}});
    }
    for_rows(delete_, {}, changes.delivered, statements);
    run_all(connection_, statements);
    connection_.commit(patiently());
  }

 private:
  // The table swings between empty and huge, so its statistics mislead the planner.
  void claim_on_postgres(const std::string& lock) {
    for (const char* setting : {"enable_seqscan", "enable_bitmapscan", "enable_sort", "jit"}) {
      once(fmt::format("SET {} = off", setting));
    }
    once("SET bytea_output = hex");
    once("SELECT pg_terminate_backend(pid) FROM " + postgres::holder_of(lock));
    once(fmt::format("SELECT pg_advisory_lock({})", postgres::lock_key(lock)));
  }

  void claim_on_mysql(const std::string& lock) {
    const auto take = [&](int seconds) {
      return once(fmt::format("SELECT GET_LOCK('{}', {})", lock, seconds)).rows.at(0).at(0).text;
    };
    if (take(0) == "1") return;
    once(fmt::format("KILL CONNECTION IS_USED_LOCK('{}')", lock));
    if (take(5) == "1") return;
    throw xa::WorkError(xa::WorkError::Kind::Transient, "an earlier relay is slow to end");
  }

  // Each would deliver some of the messages, and perhaps elsewhere.
  void keep_out_other_logs(const std::string& lock) {
    const std::string take = words_.postgres ? fmt::format("SELECT pg_try_advisory_lock({})::int",
                                                           postgres::lock_key(lock))
                                             : fmt::format("SELECT GET_LOCK('{}', 0)", lock);
    if (once(take).rows.at(0).at(0).text == "1") return;
    throw xa::WorkError(xa::WorkError::Kind::Transient,
                        "another tmd, or another route, relays this topic from the same table");
  }

  xa::WorkAnswer once(std::string sql) {
    return connection_.look({.sql = std::move(sql), .recurs = false}, patiently());
  }

  std::vector<std::vector<xa::SqlValue>> look(std::string sql, std::vector<xa::SqlValue> values) {
    return connection_.look({std::move(sql), std::move(values)}, patiently()).rows;
  }

  std::string last_where(std::string_view condition) const {
    return words_.sql(
        "SELECT turn, id FROM {} {} WHERE topic = ? AND state = {} AND lane = '' AND {} "
        "ORDER BY turn DESC, id DESC LIMIT 1",
        words_.outbox, words_.by_order(), int{kInLine}, condition);
  }

  std::optional<Place> last(const std::string& sql) {
    const auto rows = look(sql, {topic_});
    if (rows.empty()) return std::nullopt;
    return Place{number_in(rows[0][0]), number_in(rows[0][1])};
  }

  // NULL for a larger one. InnoDB would fetch any payload of a row that the query itself names.
  std::string payload_up_to(std::size_t stored_size) const {
    const std::string bytes =
        words_.postgres
            ? fmt::format("coalesce(payload_bytes, {})", words_.bytes_of("payload"))
            : fmt::format("(SELECT payload FROM {} p WHERE p.id = m.id)", words_.outbox);
    return fmt::format("CASE WHEN {} <= {} THEN {} END", words_.stored_size(), stored_size, bytes);
  }

  // Each server seeks by only one way of writing "after".
  std::string read_statement() const {
    return words_.sql(
        fmt::format(
            "SELECT turn, id, message_id, {{}}, attempts, {{}} FROM {{}} m {{}} WHERE "
            "topic = ? AND state = ? AND lane = ? AND turn <= ? AND {} "
            "ORDER BY turn, id LIMIT ?",
            words_.postgres ? "(turn, id) > (?, ?)" : "(turn > ? OR (turn = ? AND id > ?))"),
        words_.bytes_of("message_key"), payload_up_to(kSmallPayload), words_.outbox,
        words_.by_order());
  }

  std::vector<Message> read(RowState state, const std::string& lane, Place after,
                            std::int64_t last_turn, std::size_t limit) {
    std::vector<xa::SqlValue> values{topic_, number_value<int>(state), bytes_value(lane),
                                     number_value(last_turn), number_value(after.turn)};
    if (!words_.postgres) values.push_back(number_value(after.turn));
    values.insert(values.end(), {number_value(after.row), number_value(limit)});
    std::vector<Message> messages;
    for (auto& row : look(read_, std::move(values))) {
      Message& message = messages.emplace_back();
      message.place = {number_in(row[0]), number_in(row[1])};
      message.id = std::move(row[2].text);
      message.key = std::move(row[3].text);
      message.attempts = static_cast<int>(number_in(row[4]));
      if (row[5].kind != xa::SqlValue::Kind::Null) message.payload = std::move(row[5].text);
    }
    return messages;
  }

  // As Message::lane().
  std::string own_lane() const {
    return words_.postgres
               ? words_.bytes_of("coalesce('k' || nullif(message_key, ''), 'm' || message_id)")
               : "IF(LENGTH(message_key) > 0, CONCAT(X'6b', message_key), "
                 "CONCAT(X'6d', CAST(message_id AS BINARY)))";
  }

  std::string on_rows(const std::string& action, const auto&... parts) const {
    return words_.sql(action + (words_.postgres ? " WHERE id = ANY(?) AND message_id = ANY(?)"
                                                : " WHERE id = ? AND message_id = ?"),
                      words_.outbox, parts...);
  }

  // Given a list, MySQL may scan the table, and wait for each row that is not committed.
  // PostgreSQL hashes a list only if it plans for that very one.
  void for_rows(const std::string& sql, const std::vector<xa::SqlValue>& first,
                std::span<const Entry> entries, Statements& statements) const {
    const auto add = [&](xa::SqlValue row, xa::SqlValue id) {
      statements.push_back({sql, first, !words_.postgres});
      statements.back().parameters.push_back(std::move(row));
      statements.back().parameters.push_back(std::move(id));
    };
    std::string rows;
    std::string ids;
    for (const Entry& entry : entries) {
      if (words_.postgres) {
        rows.append(",").append(std::to_string(entry.place.row));
        ids.append(",").append(entry.id);
      } else {
        add(number_value(entry.place.row), text_value(entry.id));
      }
    }
    if (rows.empty()) return;
    add(text_value('{' + rows.substr(1) + '}'), text_value('{' + ids.substr(1) + '}'));
  }

  void give_turns(const std::string& sql, const std::vector<Entry>& entries,
                  Statements& statements) const {
    std::map<std::int64_t, std::vector<Entry>> by_turn;
    for (const Entry& entry : entries) by_turn[entry.place.turn].push_back(entry);
    for (const auto& [turn, some] : by_turn) for_rows(sql, {number_value(turn)}, some, statements);
  }

  xa::WorkConnection& connection_;
  const Phrases words_;
  const xa::SqlValue topic_;

  const std::string last_new_ = last_where("turn < 1");
  const std::string read_ = read_statement();
  const std::string line_up_ = on_rows("UPDATE {} SET turn = ?");
  const std::string set_aside_ =
      on_rows("UPDATE {} SET state = {}, lane = {}, turn = ?", int{kAside}, own_lane());
  const std::string delete_ = on_rows("DELETE FROM {}");
  const std::string fail_ = words_.sql(
      "UPDATE {} SET state = ?, lane = {}, turn = ?, attempts = ?, last_error = ? "
      "WHERE id = ? AND message_id = ?",
      words_.outbox, own_lane());
};

}  // namespace

std::unique_ptr<Source> claim_source(xa::WorkConnection& connection, xa::LogId log,
                                     const std::string& topic) {
  return std::make_unique<SqlSource>(connection, log, topic);
}

}  // namespace tmd::outbox
