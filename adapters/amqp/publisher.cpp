#include "adapters/amqp/publisher.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "adapters/amqp/channel.hpp"
#include "xa/wire.hpp"

namespace tmd::amqp {
namespace {

using outbox::Outcome;
using outbox::Parcel;
using workflows::Attempt;
using Result = Attempt::Result;

constexpr std::size_t kPublishRound = 500;

// A firewall may have forgotten an older one.
constexpr std::chrono::seconds kLongestSilence{60};

// A broker that blocks is silent, and does not notice a connection that is given up.
constexpr std::chrono::seconds kLongestBlock{1800};

// For the broker's last words after a write has failed, and for the watch to come second.
constexpr std::chrono::milliseconds kGrace{200};

class Publisher final : public outbox::Carrier {
 public:
  Publisher(outbox::AmqpTarget target, std::string topic, std::stop_token stop)
      : target_(std::move(target)), topic_(std::move(topic)), stop_(std::move(stop)) {}

  // One of a key at a time, since the broker may decline one message and take the next.
  outbox::Manner manner() const override { return {kPublishRound, true, false}; }

  std::vector<Outcome> carry(const std::vector<Parcel>& parcels) override {
    Round round{parcels};
    for (const Parcel& parcel : parcels) round.outcomes.push_back({parcel.ticket});
    try {
      open();
      if (blocked_.empty()) publish(round);
      if (!blocked_.empty()) blame_broker(round, "the broker blocks publishers: " + blocked_);
    } catch (const Broken& broken) {
      channel_.reset();
      broken.code == AMQP_PRECONDITION_FAILED ? blame_largest(round, broken.what())
                                              : blame_broker(round, broken.what());
    }
    return std::move(round.outcomes);
  }

 private:
  struct Round {
    const std::vector<Parcel>& parcels;
    std::vector<Outcome> outcomes;
    std::map<std::uint64_t, std::size_t> unconfirmed;  // each number's place in the round
  };

  static Deadline now() { return std::chrono::steady_clock::now(); }

  // What the broker has said meanwhile shows whether the channel still stands.
  void open() {
    if (now() > heard_ + (blocked_.empty() ? kLongestSilence : kLongestBlock)) channel_.reset();
    if (channel_) {
      const std::vector<Parcel> none;
      Round earlier{none};
      try {
        const std::jthread watchdog = channel_->watch(now() + target_.timeout);
        while (const std::optional<Event> event = channel_->next(now())) hear(*event, earlier);
        return;
      } catch (const Broken&) {
        channel_.reset();
      }
    }
    blocked_.clear();
    channel_.emplace(target_, stop_);
    heard_ = now();
  }

  void publish(Round& round) {
    const Deadline deadline = now() + target_.timeout;
    const std::jthread watchdog = channel_->watch(deadline + kGrace);
    try {
      for (std::size_t i = 0; i < round.parcels.size(); ++i) {
        round.unconfirmed[publish(round.parcels[i])] = i;
      }
    } catch (const Broken&) {
      while (const auto event = channel_->next(now() + kGrace)) hear(*event, round);
      throw;
    }
    while (!round.unconfirmed.empty() && blocked_.empty()) {
      const std::optional<Event> event = channel_->next(deadline);
      if (!event) throw Broken("the broker did not confirm in time");
      hear(*event, round);
    }
  }

  std::uint64_t publish(const Parcel& parcel) {
    amqp_table_entry_t key{amqp_cstring_bytes("tmd-key")};
    key.value.kind =
        xa::utf8(parcel.key) == parcel.key ? AMQP_FIELD_KIND_UTF8 : AMQP_FIELD_KIND_BYTES;
    key.value.value.bytes = bytes_in(parcel.key);
    amqp_basic_properties_t properties{};
    properties._flags = AMQP_BASIC_CONTENT_TYPE_FLAG | AMQP_BASIC_HEADERS_FLAG |
                        AMQP_BASIC_DELIVERY_MODE_FLAG | AMQP_BASIC_MESSAGE_ID_FLAG |
                        AMQP_BASIC_TYPE_FLAG;
    properties.content_type = bytes_in(target_.content_type);
    properties.headers = {parcel.key.empty() ? 0 : 1, &key};
    properties.delivery_mode = AMQP_DELIVERY_PERSISTENT;
    properties.message_id = bytes_in(parcel.id);
    properties.type = bytes_in(topic_);
    return channel_->publish(target_.exchange, target_.routing_key, properties, parcel.payload);
  }

  // A message is returned before it is confirmed.
  void hear(const Event& event, Round& round) {
    heard_ = now();
    if (event.kind == Event::Kind::Blocked || event.kind == Event::Kind::Unblocked) {
      blocked_ = event.kind == Event::Kind::Blocked ? '"' + event.reason + '"' : "";
    } else if (event.kind == Event::Kind::Returned) {
      for (const auto& [number, i] : round.unconfirmed) {
        if (round.parcels[i].id != event.message_id) continue;
        round.outcomes[i].attempt = {Result::Failed,
                                     fmt::format("no queue takes the routing key \"{}\" ({})",
                                                 target_.routing_key, event.reason)};
      }
    } else {
      auto entry = round.unconfirmed.lower_bound(event.first);
      while (entry != round.unconfirmed.end() && entry->first <= event.last) {
        std::optional<Attempt>& attempt = round.outcomes[entry->second].attempt;
        if (!attempt) {
          attempt = event.kind == Event::Kind::Confirmed
                        ? Attempt{Result::Done}
                        : Attempt{Result::Busy, "the broker has declined it, as for a full queue"};
        }
        entry = round.unconfirmed.erase(entry);
      }
    }
  }

  // Only the first without an outcome gets the failure, and it comes last so that it stands.
  static void blame_broker(Round& round, const std::string& detail) {
    const auto open =
        std::stable_partition(round.outcomes.begin(), round.outcomes.end(),
                              [](const Outcome& outcome) { return outcome.attempt.has_value(); });
    if (open != round.outcomes.end()) open->attempt = {Result::Unreachable, detail};
  }

  // That is the broker's answer to a message over its max_message_size, and it does not say which.
  static void blame_largest(Round& round, const std::string& detail) {
    std::optional<std::size_t> largest;
    for (std::size_t i = 0; i < round.parcels.size(); ++i) {
      if (round.outcomes[i].attempt) continue;
      if (!largest || round.parcels[i].payload.size() > round.parcels[*largest].payload.size()) {
        largest = i;
      }
    }
    if (largest) round.outcomes[*largest].attempt = {Result::Refused, detail};
  }

  outbox::AmqpTarget target_;
  std::string topic_;
  std::stop_token stop_;
  std::optional<Channel> channel_;
  Deadline heard_;
  std::string blocked_;  // why, while the broker reads nothing
};

}  // namespace

std::unique_ptr<outbox::Carrier> make_publisher(outbox::AmqpTarget target, std::string topic,
                                                std::stop_token stop) {
  return std::make_unique<Publisher>(std::move(target), std::move(topic), std::move(stop));
}

}  // namespace tmd::amqp
