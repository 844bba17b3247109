// tmctl rescue: decides a lost log's transactions from the databases alone.
//
// Invariant: it carries out only a verdict that was shown, that still holds under the log's lock,
// and that is in the audit file.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iostream>

#include "admin-cli/operate.hpp"
#include "admin-cli/output.hpp"
#include "admin-cli/rescue_report.hpp"
#include "admin-cli/sources.hpp"
#include "tmd/inspection_look.hpp"

namespace tmd::cli {
namespace {

using recovery::Orphan;
using State = recovery::Trace::State;

[[noreturn]] void refuse_usage(const std::string& summary, const std::string& hint = {}) {
  throw Failure(Exit::Usage, xa::Problem(summary, "", hint));
}

std::optional<xa::LogId> log_named(const std::string& name) {
  if (name.empty()) return std::nullopt;
  const std::optional<xa::TxId> id = xa::TxId::parse(fmt::format("tmd1-{}-000000000-0-0-0", name));
  if (!id) {
    refuse_usage(fmt::format("\"{}\" is not the name of a log", name),
                 "It is the 13 characters behind \"tmd1-\" in a branch's name.");
  }
  return id->log;
}

std::map<xa::TxId, xa::Resolution> wishes_in(const RescueOptions& options) {
  std::map<xa::TxId, xa::Resolution> wishes;
  for (const auto& [names, wish] : {std::pair{&options.commit, xa::Resolution::Commit},
                                    {&options.abort, xa::Resolution::Abort}}) {
    for (const std::string& name : *names) {
      const std::optional<xa::TxId> id = xa::TxId::parse(name);
      if (!id) refuse_usage(fmt::format("\"{}\" is not a transaction id", name));
      if (wishes.emplace(*id, wish).first->second != wish) {
        refuse_usage(fmt::format("{} is given to both --commit and --abort", name));
      }
    }
  }
  return wishes;
}

bool unfinished(const Orphan& orphan) {
  return orphan.count(State::Committed) + orphan.count(State::RolledBack) <
         std::ssize(orphan.branches);
}

class Session {
 public:
  Session(const GlobalOptions& global, const RescueOptions& options)
      : global_(global),
        options_(options),
        log_(log_named(options.log)),
        wishes_(wishes_in(options)) {
    for (const xa::ResourceConfig& resource : resources_of(options.sources)) {
      databases_[resource.info.name] = daemon::make_inspector(resource);
    }
  }

  void advise() {
    look();
    show();
    const auto open = [](const auto& entry) { return !entry.second.verdict.resolution; };
    if (!global_.json && !std::ranges::all_of(orphans_, open)) {
      print("\nNothing was changed. To carry this out, add --apply --reason TEXT.\n");
    }
    if (!rescue_->reached_all() || std::ranges::any_of(orphans_, open))
      throw Verdict{Exit::Unknown};
  }

  void apply() {
    try {
      look();
      if (!options_.yes && !chosen().empty()) confirm_and_look_again();
    } catch (const xa::Problem& problem) {
      audit(options_, fmt::format("refused: {}", problem.what()), report());
      throw;
    }
    if (const std::vector<Orphan*> orphans = chosen(); !orphans.empty()) {
      const bool risky = std::ranges::any_of(
          orphans, [](const Orphan* orphan) { return !orphan->verdict.risk.empty(); });
      audit(options_, risky ? "forced: every verdict" : "accepted: the verdicts without a risk",
            report());
      rescue_->apply(orphans);
      record_result();
    }
    show();
    conclude();
  }

 private:
  void look() {
    rescue_.emplace(databases_, options_.all_named || !options_.sources.config.empty());
    if (!log_) log_ = only_log();
    orphans_ = log_ ? rescue_->gather(*log_) : recovery::Orphans{};
    for (const auto& [id, wish] : wishes_) {
      const auto orphan = orphans_.find(id);
      if (orphan == orphans_.end()) {
        throw xa::Problem(fmt::format("no branch of {} was found prepared", id.str()));
      }
      orphan->second.verdict = overrule(orphan->second, wish);
    }
  }

  std::optional<xa::LogId> only_log() const {
    const std::set<xa::LogId> logs = rescue_->logs();
    if (logs.size() <= 1) return logs.empty() ? std::nullopt : std::optional(*logs.begin());
    std::vector<std::string> names;
    std::ranges::transform(logs, std::back_inserter(names), xa::log_name);
    refuse_usage(fmt::format("several logs have prepared branches: {}", fmt::join(names, ", ")),
                 "Name the lost one with --log.");
  }

  std::vector<Orphan*> chosen() {
    std::vector<Orphan*> orphans;
    for (auto& [id, orphan] : orphans_) {
      if (orphan.verdict.resolution && (orphan.verdict.risk.empty() || options_.force)) {
        orphans.push_back(&orphan);
      }
    }
    return orphans;
  }

  // A database closes a connection that idles while someone reads, and the lock goes with it.
  void confirm_and_look_again() {
    std::cerr << to_text(report())
              << fmt::format("\nThis finishes {} of these {}.\n", chosen().size(), orphans_.size());
    confirm();
    const recovery::Orphans shown = std::move(orphans_);
    look();
    for (const auto& [id, orphan] : orphans_) {
      if (!shown.contains(id) || shown.at(id).verdict != orphan.verdict) {
        throw xa::Problem("the evidence has changed meanwhile", "Nothing was done.", "Look again.");
      }
    }
  }

  // What was done must be shown even if this fails.
  void record_result() const {
    try {
      audit(options_, "done", report());
    } catch (const xa::Problem& problem) {
      std::cerr << xa::render(problem);
    }
  }

  void conclude() const {
    const auto count = [&](auto test) {
      return std::ranges::count_if(orphans_, [&](const auto& entry) { return test(entry.second); });
    };
    if (const auto mixed = count(std::mem_fn(&Orphan::mixed)); mixed > 0) {
      std::cerr << xa::render(xa::Problem(fmt::format("{} of them ended mixed", mixed),
                                          "Something else finished a branch the other way.",
                                          "Repair the data by hand."));
      throw Verdict{Exit::Mixed};
    }
    const auto left = count(unfinished);
    if (left == 0 && rescue_->reached_all()) {
      if (!global_.json && !orphans_.empty())
        print("\nDone. Keep " + xa::printable(options_.audit_file) + ".\n");
      return;
    }
    std::cerr << xa::render(
        xa::Problem("the rescue is not complete",
                    fmt::format("Transactions left: {}.{}", left,
                                rescue_->reached_all() ? "" : " A database could not be read."),
                    "Close any gap and run it again. A verdict with a risk needs --force."));
    throw Verdict{Exit::Unknown};
  }

  wire::RescueReport report() const {
    return report_on(log_ ? xa::log_name(*log_) : "", orphans_, rescue_->gaps(), databases_);
  }

  void show() const { print(global_.json ? to_json(report()) : to_text(report())); }

  const GlobalOptions& global_;
  const RescueOptions& options_;
  std::optional<xa::LogId> log_;
  const std::map<xa::TxId, xa::Resolution> wishes_;
  recovery::Inspectors databases_;
  std::optional<recovery::Rescue> rescue_;
  recovery::Orphans orphans_;
};

}  // namespace

void rescue(const GlobalOptions& global, const RescueOptions& options) {
  if (!options.apply) return Session(global, options).advise();
  check_texts({.reason = options.reason});
  Session(global, options).apply();
}

}  // namespace tmd::cli
