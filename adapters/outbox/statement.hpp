// adapters/outbox/statement.hpp: what the outbox's statements share: parameters in either dialect,
// and the few expressions in which the dialects differ.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "adapters/outbox/tables.hpp"
#include "xa/work.hpp"

namespace tmd::outbox {

// Long, because counting or sorting out a backlog reads all of it.
inline xa::WorkConnection::Deadline patiently() {
  return std::chrono::steady_clock::now() + std::chrono::seconds(60);
}

// A few hundred at a time, so that the replies fit the socket while the rest is being sent.
inline std::vector<xa::WorkAnswer> run_all(xa::WorkConnection& connection,
                                           std::span<const xa::WorkStatement> statements) {
  constexpr std::size_t kInOneTrip = 500;
  std::vector<xa::WorkAnswer> answers;
  while (!statements.empty()) {
    const std::size_t count = std::min(statements.size(), kInOneTrip);
    std::ranges::move(connection.run(statements.first(count), patiently()),
                      std::back_inserter(answers));
    statements = statements.subspan(count);
  }
  return answers;
}

inline xa::SqlValue text_value(std::string text) {
  return {xa::SqlValue::Kind::Text, std::move(text)};
}
inline xa::SqlValue bytes_value(std::string bytes) {
  return {xa::SqlValue::Kind::Bytes, std::move(bytes)};
}
inline xa::SqlValue number_value(std::integral auto number) {
  return {xa::SqlValue::Kind::Number, std::to_string(number)};
}
inline std::int64_t number_in(const xa::SqlValue& value) {
  return value.text.empty() ? 0 : std::stoll(value.text);
}

// A schema's name may hold a question mark, but no control character.
inline constexpr char kParameter = '\1';

class Phrases {
 public:
  explicit Phrases(const xa::ResourceInfo& resource)
      : postgres(resource.dialect == Dialect::PostgreSQL), outbox(outbox_table(resource).name) {}

  // In `form`, {} stands for the next of `parts`, and ? for the next parameter.
  std::string sql(std::string form, const auto&... parts) const {
    std::ranges::replace(form, '?', kParameter);
    std::string text;
    int count = 0;
    for (const char c : fmt::format(fmt::runtime(form), parts...)) {
      if (c != kParameter) {
        text += c;
      } else {
        text += postgres ? '$' + std::to_string(++count) : "?";
      }
    }
    return text;
  }

  // A topic or a key, which MySQL keeps as bytes.
  xa::SqlValue name(std::string text) const {
    return postgres ? text_value(std::move(text)) : bytes_value(std::move(text));
  }

  // As UTF-8.
  std::string bytes_of(std::string_view text) const {
    return postgres ? fmt::format("convert_to({}, 'UTF8')", text) : std::string(text);
  }

  std::string milliseconds_since(std::string_view time) const {
    return postgres
               ? fmt::format("(date_part('epoch', clock_timestamp() - {}) * 1000)::bigint", time)
               : fmt::format("TIMESTAMPDIFF(MICROSECOND, {}, UTC_TIMESTAMP(6)) DIV 1000", time);
  }

  std::string_view stored_size() const {
    return postgres ? "coalesce(octet_length(payload_bytes), octet_length(payload))"
                    : "payload_size";
  }

  // Follows the table's name.
  std::string by_order() const {
    return postgres ? "" : fmt::format("FORCE INDEX ({})", kOrderIndex);
  }

  const bool postgres;
  const std::string outbox;
};

}  // namespace tmd::outbox
