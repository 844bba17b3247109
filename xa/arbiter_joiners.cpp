// xa/arbiter_joiners.cpp: how an Arbiter deals with the other processes of a shared transaction.
//
//   initiator   Share ................................ Seal, commit as usual, Release, Await
//   joiner            Join, Enlisted, prepare, Vote, Await ... finish its branches, Release
//
// Invariant: a Seal succeeds only if every joiner has voted, and nobody joins after it. A vote
// follows the joiner's Enlisted messages, so the list of branches is then complete and all of the
// joiners' writers are prepared. Hence a joiner that has not voted may roll back at any time.
//
// Invariant: the initiator of a shared transaction commits nothing before its Seal has succeeded.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "xa/arbiter.hpp"
#include "xa/token.hpp"

namespace tmd::xa {

void Arbiter::shared(std::string secret) {
  if (company_ || sealed_) throw ProtocolError("a transaction is shared once, before its commit");
  if (!is_secret(secret)) {
    throw ProtocolError(fmt::format("a secret is {} lowercase hexadecimal digits", kSecretLength));
  }
  company_ = std::make_unique<Company>(Company{std::move(secret), deadline_});
}

bool Arbiter::opens_to(std::string_view secret) const {
  return company_ && same_secret(company_->secret, secret);
}

Joined Arbiter::joined(SessionId session, std::string client, Time now) {
  if (phase_ != Phase::Active || company_->closed || now >= deadline_) {
    if (company_->closed) return {"its commit has already begun"};
    return {"it is rolled back: " + (undecided() ? kTimeoutPassed : decision_.reason)};
  }
  if (company_->joiners.size() == kMaxJoins) {
    return {fmt::format("a transaction can be joined at most {} times", kMaxJoins)};
  }
  company_->joiners.push_back({session, std::move(client), company_->deadline});
  return {.first_branch = first_branch(company_->joiners.size()), .deadline = company_->deadline};
}

Seat Arbiter::seat_of(BranchNumber number) const {
  return company_ ? company_->seat_of(number) : kInitiator;
}

void Arbiter::joiner_enlisted(Seat seat, Branch branch, Time now) {
  Joiner& joiner = company_->at(seat);
  if (joiner.voted) throw ProtocolError("a branch was enlisted after the vote");
  if (joiner.enlisted == kMaxJoinedBranches) {
    throw ProtocolError(fmt::format("a join has at most {} branches", kMaxJoinedBranches));
  }
  if (branch.last) throw ProtocolError("a joiner cannot write to a last resource");
  branch.number = static_cast<BranchNumber>(first_branch(seat) + joiner.enlisted++);
  branch.note = "joined by " + joiner.client;
  joiner.writes = joiner.writes || branch.writes;
  add(std::move(branch), now);
}

// Its readers have ended by now. After an abort, the answer starts its turn.
void Arbiter::voted(Seat seat, Time now) {
  Joiner& joiner = company_->at(seat);
  if (std::exchange(joiner.voted, true)) throw ProtocolError("a joiner voted twice");
  joiner.turn_ends = kNever;
  if (phase_ != Phase::Active) return awaited(seat, now);
  joiner.in_charge = joiner.writes;
  for (Branch& branch : decision_.branches) {
    if (seat_of(branch.number) != seat) continue;
    branch.note = branch.writes ? "prepared by " + joiner.client : "";
    if (!branch.writes) branch.state = BranchState::Done;
  }
  court_.actions.answer(joiner.session, Noted{});
}

void Arbiter::awaited(Seat seat, Time now) {
  if (!company_ || (seat != kInitiator && !company_->at(seat).voted)) {
    throw ProtocolError("there is nothing to await yet");
  }
  (seat == kInitiator ? company_->initiator_awaits : company_->at(seat).awaits_answer) = true;
  serve_company(now);
}

// The initiator hears of an abort when it comes to commit, and keeps its connections until then.
void Arbiter::joiner_left(Seat seat, const std::optional<Release>& release, Time now) {
  Joiner& joiner = company_->at(seat);
  joiner.attended = joiner.awaits_answer = false;
  joiner.in_charge = true;
  joiner.turn_ends = now;
  // A client that rolls back after its vote breaks the protocol, but may still be in time.
  const bool recants = joiner.writes && release && release->outcome == Outcome::RolledBack;
  if ((phase_ == Phase::Active || phase_ == Phase::Preparing) && (!joiner.voted || recants)) {
    decision_.reason =
        fmt::format("a joiner ({}) {}", joiner.client,
                    release ? "failed: " + release->reason : "went away before it had prepared");
    company_->retryable = release && release->retryable;
    phase_ == Phase::Active ? decide(Resolution::Abort)
                            : decide_durably(Resolution::Abort, decision_.reason);
  }
  if (phase_ == Phase::Decided && release) accept_finished(seat, *release, now);
  conclude(now);
}

void Arbiter::close_company(const Seal& seal, Time now) {
  if (!company_ || std::exchange(company_->closed, true)) {
    throw ProtocolError("only a shared transaction is sealed, and only once");
  }
  if (phase_ == Phase::Active) decision_.reason = obstacle_to(seal, now);
  if (phase_ == Phase::Active && decision_.reason.empty()) {
    Sealed sealed;
    for (const Branch& branch : decision_.branches) {
      if (branch.writes && seat_of(branch.number) != kInitiator) sealed.joined.push_back(branch);
    }
    return court_.actions.answer(decision_.id.session, sealed);
  }
  if (phase_ != Phase::Decided) decide(Resolution::Abort);
  court_.actions.answer(decision_.id.session, Sealed{decision_.reason, company_->retryable});
  start_turn(now);
  conclude(now);
}

std::string Arbiter::obstacle_to(const Seal& seal, Time now) const {
  if (now >= deadline_) return kTimeoutPassed;
  const std::vector<Joiner>& joiners = company_->joiners;
  const auto laggard = std::ranges::find(joiners, false, &Joiner::voted);
  if (laggard != joiners.end()) {
    return fmt::format("a joiner ({}) had not prepared by the commit", laggard->client);
  }
  if (seal.joins.value_or(joiners.size()) == joiners.size()) return {};
  return fmt::format("it was joined {} times, and its initiator expected {}", joiners.size(),
                     *seal.joins);
}

void Arbiter::require_closed_company() const {
  if (company_ && !company_->closed) throw ProtocolError("a shared transaction needs a Seal first");
}

bool Arbiter::may_commit_alone() const {
  if (company_ && (!company_->closed || std::ranges::any_of(company_->joiners, &Joiner::writes))) {
    return false;
  }
  return decision_.writers() <= 1;
}

// A joiner gets the first turn at its branches: from the outcome on if it has voted, and else until
// the deadline. The initiator's answer waits for the end of all turns.
void Arbiter::serve_company(Time now) {
  if (!company_ || undecided() || (phase_ == Phase::Ending && !decision_.all_settled())) return;
  company_->alarm = kNever;
  for (Seat seat = 1; seat <= company_->joiners.size(); ++seat) {
    Joiner& joiner = company_->at(seat);
    if (std::exchange(joiner.awaits_answer, false)) {
      const bool granted = joiner.writes && decision_.outcome() == Outcome::Committed;
      court_.actions.answer(joiner.session, granted ? Response(Granted{}) : Response(report()));
      start_watch(now);
    }
    if (!joiner.in_charge) continue;
    joiner.turn_ends =
        std::min(joiner.turn_ends, joiner.voted ? now + kClientsTurn : company_->deadline);
    joiner.in_charge = now < joiner.turn_ends;
    if (joiner.in_charge) {
      company_->alarm = std::min(company_->alarm, joiner.turn_ends);
    } else {
      take_over(seat, now);
    }
  }
  if (company_->alarm == kNever && std::exchange(company_->initiator_awaits, false)) {
    court_.actions.answer(decision_.id.session, report());
  }
}

Time Arbiter::eviction_time(const Branch& branch) const {
  const Seat seat = seat_of(branch.number);
  if (seat == kInitiator) return deadline_;
  return company_->at(seat).attended ? company_->deadline : Time{};
}

}  // namespace tmd::xa
