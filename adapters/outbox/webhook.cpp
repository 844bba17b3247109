#include "adapters/outbox/webhook.hpp"

#include <utility>

#include "adapters/http/caller.hpp"

namespace tmd::outbox {
namespace {

class Webhook final : public Destination {
 public:
  Webhook(HttpTarget target, std::string topic, std::stop_token stop)
      : target_(std::move(target)), topic_(std::move(topic)), stop_(std::move(stop)) {}

  Manner manner() const override { return {target_.concurrency}; }

  void send(std::vector<Parcel> parcels) override {
    for (Parcel& parcel : parcels) {
      workflows::HttpRequest request{.url = target_.url,
                                     .idempotency_key = std::move(parcel.id),
                                     .labels = {{"topic", topic_}},
                                     .content_type = target_.content_type,
                                     .body = std::move(parcel.payload)};
      if (!parcel.key.empty()) request.labels["key"] = std::move(parcel.key);
      caller_.start(parcel.ticket, std::move(request), target_.options);
    }
  }

  std::vector<Outcome> collect(xa::Duration wait) override {
    std::vector<Outcome> outcomes;
    for (http::Caller::Answer& answer : caller_.collect(wait, stop_)) {
      outcomes.push_back({answer.ticket, std::move(answer.attempt)});
    }
    return outcomes;
  }

 private:
  HttpTarget target_;
  std::string topic_;
  std::stop_token stop_;
  http::Caller caller_;
};

}  // namespace

std::unique_ptr<Destination> make_webhook(HttpTarget target, std::string topic,
                                          std::stop_token stop) {
  return std::make_unique<Webhook>(std::move(target), std::move(topic), std::move(stop));
}

}  // namespace tmd::outbox
