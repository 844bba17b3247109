#include "recovery/log_writer.hpp"

#include <fmt/format.h>

#include <utility>

namespace tmd::recovery {
namespace {

constexpr Duration kLeisure{50};  // how long a record that nothing waits for may wait for company
constexpr Duration kFirstRewrite{20};
constexpr Duration kLongestRewrite{1000};

}  // namespace

xa::LogBatch& LogWriter::amend(xa::Haste haste) {
  if (haste_ != xa::Haste::Now) haste_ = haste;
  return next_;
}

void LogWriter::audit(xa::AuditEntry entry) {
  entry.sequence = ++audit_length_;
  amend().audit.push_back(std::move(entry));
}

void LogWriter::flush(Flushed flushed) {
  amend();
  await_next_.push_back(std::move(flushed));
}

void LogWriter::when_durable(std::function<void(Time)> then) {
  flush([this, then = std::move(then)](const std::string& failure, Time now) {
    failure.empty() ? then(now) : when_durable(then);
  });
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

void LogWriter::write() {
  if (!current_) {
    if (next_.position || !next_.decisions.empty() || !next_.sagas.records.empty()) {
      next_.position = position_ + 1;
    }
    current_ = std::make_shared<xa::LogBatch>(std::exchange(next_, {}));
    await_current_ = std::exchange(await_next_, {});
    haste_.reset();
  }
  write_at_ = kNever;
  writing_ = true;
  runtime_.on_log(attempt<xa::Log, xa::LogError>(
      [batch = current_](xa::Log& log) {
        log.write(*batch);
        return true;
      },
      [this](bool, Time now) { wrote(now); },
      [this](const std::string& cause, Time now) { failed(cause, now); }));
}

void LogWriter::wrote(Time now) {
  const std::shared_ptr<const xa::LogBatch> batch = std::move(current_);
  writing_ = false;
  position_ = batch->position.value_or(position_);
  if (std::exchange(failures_, 0) > 0) {
    runtime_.say(Severity::Info, "the log can be written again; commits resume");
    coordinator_.log_mended();
  }
  for (const xa::Decision& decision : batch->decisions) coordinator_.recorded(decision.id, now);
  for (const Flushed& flushed : std::exchange(await_current_, {})) flushed("", now);
}

void LogWriter::failed(const std::string& cause, Time now) {
  writing_ = false;
  write_at_ = now + xa::backoff(failures_++, kFirstRewrite, kLongestRewrite);
  for (auto* waiters : {&await_current_, &await_next_}) {
    for (const Flushed& flushed : std::exchange(*waiters, {})) flushed(cause, now);
  }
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
