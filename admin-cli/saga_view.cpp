#include "admin-cli/saga_view.hpp"

#include <fmt/format.h>

#include "admin-cli/output.hpp"

namespace tmd::cli {
namespace {

std::string saga_time(std::int64_t milliseconds) {
  return timestamp(xa::Time(xa::Duration(milliseconds)));
}

std::string state_in_words(const wire::Saga& saga) {
  return words(wire::Saga::State_descriptor(), saga.state());
}

// "flight compensation"
std::string call_at_hand(const wire::Saga& saga) {
  return saga.step().empty() ? "" : saga.step() + ' ' + saga.call();
}

Table timeline_table(const wire::Saga& saga) {
  Table table{{"AFTER", "STEP", "CALL", "WHAT", "DETAIL"}};
  for (const wire::Saga::Event& event : saga.timeline()) {
    table.push_back({age(xa::Duration(event.time() - saga.started())), event.step(), event.call(),
                     event.count() > 1 ? fmt::format("{}, {} times", event.what(), event.count())
                                       : event.what(),
                     event.detail()});
  }
  return table;
}

}  // namespace

std::string to_text(const wire::Saga& saga) {
  Table table{{"saga", saga.name()}, {"key", saga.key()}, {"state", state_in_words(saga)}};
  const auto add = [&](const char* label, const std::string& text) {
    if (!text.empty()) table.push_back({label, text});
  };
  add("turned back", saga.reason());
  add("at", call_at_hand(saga));
  add("trouble", saga.trouble());
  if (saga.attempts() > 0) add("failures", std::to_string(saga.attempts()));
  if (saga.has_next_attempt()) add("next attempt", saga_time(saga.next_attempt()));
  if (saga.results().text() != "{}") add("results", saga.results().text());
  if (!saga.has_input()) return to_text(table);

  add("input", saga.input().text());
  add("id", saga.id());
  add("started", fmt::format("{} by {}", saga_time(saga.started()), saga.client()));
  if (saga.has_deadline()) add("deadline", saga_time(saga.deadline()));
  if (saga.has_finished()) add("ended", saga_time(saga.finished()));
  return to_text(table) + (saga.timeline().empty() ? "" : '\n' + to_text(timeline_table(saga)));
}

std::string to_text(const wire::SagaListing& listing) {
  if (listing.sagas().empty()) return "No such sagas.\n";
  Table table{{"SAGA", "KEY", "AGE", "STATE", "AT", "WHY"}};
  for (const wire::Saga& saga : listing.sagas()) {
    table.push_back({saga.name(), saga.key(), age(xa::Duration(listing.now() - saga.started())),
                     state_in_words(saga), call_at_hand(saga),
                     saga.trouble().empty() ? saga.reason() : saga.trouble()});
  }
  return to_text(table);
}

}  // namespace tmd::cli
