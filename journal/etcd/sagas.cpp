#include "journal/etcd/sagas.hpp"

#include <fmt/format.h>

#include <charconv>
#include <map>

namespace tmd::etcd {
namespace {

const std::string kOpenSagas = kSagas + "open/";
const std::string kEndedSagas = kSagas + "ended/";
const std::string kDoneSagas = kSagas + "done/";
const std::string kSagaNotes = kSagas + "notes/";

constexpr std::size_t kTimeDigits = 20;

// etcd walks its index over the whole range, whatever the limit, so a short one is tried first.
constexpr std::chrono::seconds kFirstStretch{10};

std::string digits_of(xa::Time time) {
  return fmt::format("{:0{}}", std::max<std::int64_t>(time.time_since_epoch().count(), 0),
                     kTimeDigits);
}

std::string place_of(xa::Time finished, const std::string& name) {
  return digits_of(finished) + '/' + name;
}

xa::SagaRecord ended_saga(const Store& store, const api::Entry& entry) {
  const std::string place = store.name_in(kEndedSagas, entry);
  std::int64_t time = 0;
  if (place.size() <= kTimeDigits ||
      std::from_chars(place.data(), place.data() + kTimeDigits, time).ec != std::errc()) {
    throw store.damaged(entry.key());
  }
  return {place.substr(kTimeDigits + 1), entry.value(), xa::Time(xa::Duration(time))};
}

}  // namespace

void load_sagas(Store& store, xa::LogState& state) {
  store.for_each_in(kOpenSagas, [&](const api::Entry& entry) {
    state.sagas.push_back({store.name_in(kOpenSagas, entry), entry.value()});
  });
  store.for_each_in(kSagaNotes, [&](const api::Entry& entry) {
    state.saga_notes[store.name_in(kSagaNotes, entry)] = entry.value();
  });
}

// etcd lets a transaction write each key only once.
void add_sagas(const Store& store, const xa::SagaChanges& changes, Operations& operations) {
  std::map<std::string, std::optional<std::string_view>> latest;
  std::map<std::string_view, std::string> times;
  for (const auto& [name, body] : changes.notes) latest[kSagaNotes + name] = body;
  for (const auto& [name, body, finished] : changes.records) {
    latest[kOpenSagas + name] = finished ? std::nullopt : std::optional<std::string_view>(body);
    if (!finished) continue;
    latest[kEndedSagas + place_of(*finished, name)] = body;
    latest[kDoneSagas + name] = times[name] = digits_of(*finished);
  }
  for (const auto& [finished, name] : changes.forgotten) {
    latest[kEndedSagas + place_of(finished, name)].reset();
    latest[kDoneSagas + name].reset();
  }
  for (const auto& [name, value] : latest) {
    operations.push_back(value ? put(store.key(name), std::string(*value))
                               : erase(store.key(name)));
  }
}

std::vector<xa::SagaRecord> find_sagas(Store& store, std::span<const std::string> names) {
  Operations gets;
  for (const std::string& name : names) gets.push_back(get(store.key(kDoneSagas + name)));
  Operations bodies;
  store.for_each_of(gets, [&](const api::Entry& entry) {
    bodies.push_back(
        get(store.key(kEndedSagas + entry.value() + '/' + store.name_in(kDoneSagas, entry))));
  });
  std::vector<xa::SagaRecord> records;
  store.for_each_of(bodies,
                    [&](const api::Entry& entry) { records.push_back(ended_saga(store, entry)); });
  return records;
}

std::vector<xa::SagaRecord> finished_sagas(Store& store, const xa::SagaMark& after, xa::Time before,
                                           std::size_t limit) {
  if (before <= after.finished) return {};
  const auto page_before = [&](xa::Time time) {
    return store.page_of(kEndedSagas, place_of(after.finished, after.name), limit, digits_of(time));
  };
  const xa::Time soon = std::min(before, after.finished + kFirstStretch);
  api::Entries page = page_before(soon);
  if (!page.more() && soon < before) page = page_before(before);
  std::vector<xa::SagaRecord> records;
  for (const api::Entry& entry : page.entries()) records.push_back(ended_saga(store, entry));
  return records;
}

}  // namespace tmd::etcd
