// adapters/outbox/backlog.hpp: what operators see and do in a tmd_outbox.
//
// Each call takes an open connection at READ COMMITTED, and throws xa::WorkError.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "xa/work.hpp"

namespace tmd::outbox {

struct TopicCount {
  std::string topic;
  std::uint64_t messages = 0;
  std::uint64_t aside = 0;  // without the parked ones
  std::uint64_t parked = 0;
  xa::Duration oldest{};
};

inline constexpr std::size_t kMostOtherTopics = 100;

// Each of `routed` that has messages, and up to kMostOtherTopics more.
std::vector<TopicCount> count_topics(xa::WorkConnection& connection,
                                     const std::vector<std::string>& routed);

struct ParkedMessage {
  std::int64_t row = 0;
  std::string id;
  std::string key;
  int attempts = 0;
  std::string error;
  xa::Duration age{};
  std::uint64_t behind = 0;  // the messages of its key that wait for it
};

// With `failing`, those that have failed and are still tried instead.
std::vector<ParkedMessage> list_parked(xa::WorkConnection& connection, const std::string& topic,
                                       bool failing, std::int64_t after_row, std::size_t limit);

enum class Release { Retry, Discard };

// The parked message with that id, or all. One that is named can also be discarded while it is
// failing. Returns the ids of those that there were.
std::vector<std::string> release_parked(xa::WorkConnection& connection, const std::string& topic,
                                        const std::optional<std::string>& id, Release release);

}  // namespace tmd::outbox
