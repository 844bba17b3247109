#include "adapters/outbox/backlog.hpp"

#include "adapters/outbox/statement.hpp"

namespace tmd::outbox {

std::vector<TopicCount> count_topics(xa::WorkConnection& connection,
                                     const std::vector<std::string>& routed) {
  const Phrases words(connection.info());
  std::string list;
  xa::WorkStatement statement;
  for (const std::string& topic : routed) {
    list += list.empty() ? "?" : ", ?";
    statement.parameters.push_back(words.name(topic));
  }
  statement.sql = words.sql(
      "SELECT {}, count(*), count(CASE WHEN state = {} THEN 1 END), "
      "count(CASE WHEN state = {} THEN 1 END), {} FROM {} {} GROUP BY topic "
      "ORDER BY topic IN (" +
          list + ") DESC, topic LIMIT {}",
      words.bytes_of("topic"), int{kAside}, int{kParked},
      words.milliseconds_since("min(created_at)"), words.outbox,
      words.postgres ? "" : fmt::format("IGNORE INDEX ({})", kOrderIndex),
      routed.size() + kMostOtherTopics);

  std::vector<TopicCount> counts;
  for (auto& row : connection.look(statement, patiently()).rows) {
    const auto count = [&](int column) {
      return std::max<std::int64_t>(number_in(row[column]), 0);
    };
    counts.push_back({std::move(row[0].text), static_cast<std::uint64_t>(count(1)),
                      static_cast<std::uint64_t>(count(2)), static_cast<std::uint64_t>(count(3)),
                      xa::Duration(count(4))});
  }
  return counts;
}

std::vector<ParkedMessage> list_parked(xa::WorkConnection& connection, const std::string& topic,
                                       bool failing, std::int64_t after_row, std::size_t limit) {
  const Phrases words(connection.info());
  const xa::WorkStatement statement{
      words.sql("SELECT id, message_id, {0}, attempts, last_error, {1}, (SELECT count(*) FROM {2} "
                "b {3} WHERE b.topic = m.topic AND b.state = {4} AND b.lane = m.lane AND b.id <> "
                "m.id) FROM {2} m "
                "{3} WHERE topic = ? AND state = {5} AND last_error IS NOT NULL AND id > ? ORDER "
                "BY id LIMIT ?",
                words.bytes_of("message_key"), words.milliseconds_since("created_at"), words.outbox,
                words.by_order(), int{kAside}, int{failing ? kAside : kParked}),
      {words.name(topic), number_value(after_row), number_value(limit)},
      false};
  std::vector<ParkedMessage> messages;
  for (auto& row : connection.look(statement, patiently()).rows) {
    messages.push_back({number_in(row[0]), std::move(row[1].text), std::move(row[2].text),
                        static_cast<int>(number_in(row[3])), std::move(row[4].text),
                        xa::Duration(std::max<std::int64_t>(number_in(row[5]), 0)),
                        static_cast<std::uint64_t>(number_in(row[6]))});
  }
  return messages;
}

// By primary key: a write to a range would wait for a publisher's row at its edge.
std::vector<std::string> release_parked(xa::WorkConnection& connection, const std::string& topic,
                                        const std::optional<std::string>& id, Release release) {
  const Phrases words(connection.info());
  const int least_state = id && release == Release::Discard ? kAside : kParked;
  const xa::WorkStatement candidates{
      words.sql("SELECT id, message_id FROM {} {} WHERE topic = ? AND state >= {} AND "
                "last_error IS NOT NULL",
                words.outbox, words.by_order(), least_state),
      {words.name(topic)},
      false};
  const std::string sql =
      words.sql(std::string(release == Release::Retry ? "UPDATE {0} SET state = {1}, attempts = 0"
                                                      : "DELETE FROM {0}") +
                    " WHERE id = ? AND message_id = ? AND state + 0 >= {2}",
                words.outbox, int{kAside}, least_state);
  std::vector<xa::WorkStatement> statements;
  for (auto& row : connection.look(candidates, patiently()).rows) {
    if (!id || row[1].text == *id) statements.push_back({sql, std::move(row)});
  }
  const std::vector<xa::WorkAnswer> answers = run_all(connection, statements);
  connection.commit(patiently());
  std::vector<std::string> released;
  for (std::size_t i = 0; i < answers.size(); ++i) {
    if (answers[i].row_count > 0) released.push_back(statements[i].parameters[1].text);
  }
  return released;
}

}  // namespace tmd::outbox
