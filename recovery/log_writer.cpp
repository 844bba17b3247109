#include "recovery/log_writer.hpp"

#include <fmt/core.h>

#include <iterator>
#include <memory>
#include <utility>

namespace tmd::recovery {
namespace {

constexpr Duration kLeisure{50};  // how long a record that nothing waits for may wait for company
constexpr Duration kFirstRetry{20};
constexpr Duration kLongestRetry{1000};

}  // namespace

void LogWriter::record(const xa::Decision& decision, xa::Haste haste) {
  next_.decisions.push_back(decision);
  hasten(haste);
}

void LogWriter::record_database(const std::string& resource, const std::string& database) {
  next_.databases[resource] = database;
  hasten(xa::Haste::Now);
}

void LogWriter::record_distrust(const std::string& reason) {
  next_.distrust = reason;
  hasten(xa::Haste::Now);
}

void LogWriter::find(std::vector<TxId> ids,
                     std::function<void(std::optional<xa::Lookup>, Time)> done) {
  auto failed = [this, done](const std::string& cause, Time now) {
    runtime_.say(Severity::Error, "could not read the log: " + cause);
    done(std::nullopt, now);
  };
  runtime_.on_log(attempt<xa::Log, xa::LogError>(
      [ids = std::move(ids)](xa::Log& log) { return log.find(ids); }, std::move(done), failed));
}

void LogWriter::poll(Time now) {
  if (haste_ && failures_ == 0) {
    write_at_ = std::min(write_at_, *haste_ == xa::Haste::Now ? now : now + kLeisure);
  }
  if (now >= alarm()) write();
  if (prune_cutoff_ && !pruning_) start_pruning();
}

void LogWriter::hasten(xa::Haste haste) {
  if (haste_ != xa::Haste::Now) haste_ = haste;
}

void LogWriter::write() {
  const auto batch = std::make_shared<xa::LogBatch>(std::exchange(next_, {}));
  if (!batch->decisions.empty()) batch->position = position_ + 1;
  haste_.reset();
  write_at_ = kNever;
  writing_ = true;
  runtime_.on_log(attempt<xa::Log, xa::LogError>(
      [batch](xa::Log& log) {
        log.write(*batch);
        return batch;
      },
      [this](const auto& written, Time now) { wrote(*written, now); },
      [this, batch](const std::string& cause, Time now) {
        failed(std::move(*batch), cause, now);
      }));
}

void LogWriter::wrote(const xa::LogBatch& batch, Time now) {
  writing_ = false;
  position_ = batch.position.value_or(position_);
  if (std::exchange(failures_, 0) > 0) {
    runtime_.say(Severity::Info, "the log can be written again; commits resume");
    coordinator_.log_mended();
  }
  for (const xa::Decision& decision : batch.decisions) coordinator_.recorded(decision.id, now);
}

void LogWriter::failed(xa::LogBatch batch, const std::string& cause, Time now) {
  writing_ = false;
  std::ranges::move(next_.decisions, std::back_inserter(batch.decisions));
  batch.databases.merge(next_.databases);
  if (!batch.distrust) batch.distrust = std::move(next_.distrust);
  next_ = std::move(batch);
  haste_ = xa::Haste::Now;
  write_at_ = now + xa::backoff(failures_++, kFirstRetry, kLongestRetry);

  if (cause == coordinator_.court().log_failure) return;
  runtime_.say(Severity::Error,
               fmt::format("could not write the log: {}. Commits that were being decided stay "
                           "prepared and new ones are rolled back, until a write succeeds",
                           cause));
  coordinator_.log_failed(cause);
}

void LogWriter::start_pruning() {
  const Time cutoff = *std::exchange(prune_cutoff_, std::nullopt);
  pruning_ = true;
  runtime_.on_log(attempt<xa::Log, xa::LogError>(
      [cutoff](xa::Log& log) { return log.prune(cutoff); },
      [this, cutoff](bool more, Time) {
        pruning_ = false;
        if (more && !prune_cutoff_) prune_cutoff_ = cutoff;
      },
      [this](const std::string& cause, Time) {
        pruning_ = false;
        if (failures_ == 0) runtime_.say(Severity::Warning, "could not prune the log: " + cause);
      }));
}

}  // namespace tmd::recovery
