#include "xa/coordinator.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cassert>
#include <limits>
#include <utility>

#include "xa/token.hpp"

namespace tmd::xa {
namespace {

// A client's copy of the daemon's clock may run this far ahead.
constexpr Duration kMaxClockLead = std::chrono::minutes(1);

}  // namespace

Coordinator::Coordinator(Actions& actions, LogId log, std::uint32_t incarnation, Time started,
                         std::vector<ResourceInfo> resources, bool overlap)
    : court_{actions},
      log_(log),
      incarnation_(incarnation),
      started_(started),
      resources_(std::move(resources)),
      overlap_(overlap) {}

template <class Event>
void Coordinator::deliver(const TxId& id, Event event) {
  const auto entry = live_.find(id);
  if (entry == live_.end()) return;
  event(entry->second);
  alarm_ = std::min(alarm_, entry->second.alarm());
  if (entry->second.disposable()) live_.erase(entry);
}

Welcome Coordinator::open_session(std::string client, Time now) {
  if (last_session_ == std::numeric_limits<SessionId>::max()) {
    throw ProtocolError("tmd has used up its session numbers, and needs a restart");
  }
  return reopen_session(++last_session_, 0, std::move(client), now);
}

Welcome Coordinator::reopen_session(SessionId session, std::uint32_t sequence, std::string client,
                                    Time now) {
  assert(session <= last_session_ && !sessions_.contains(session));
  sessions_.emplace(session, Session{std::move(client), sequence});
  return {log_, incarnation_, session, now, resources_, overlap_};
}

void Coordinator::begin(SessionId session, const Begin& begin, Time now) {
  Session& owner = sessions_.at(session);
  if (owner.current) throw ProtocolError("a transaction began before the last was released");
  if (begin.sequence <= owner.sequence) throw ProtocolError("a sequence number was used again");
  if (begin.begun < started_ || begin.begun > now + kMaxClockLead) {
    throw ProtocolError("a begin time is not by the daemon's clock");
  }
  if (begin.timeout <= Duration::zero() || begin.timeout > kMaxTimeout) {
    throw ProtocolError("a timeout is not between a millisecond and a day");
  }
  const TxId id{log_, begin.begun, incarnation_, session, begin.sequence};
  const Time deadline = now + begin.timeout;
  if (!live_.try_emplace(id, court_, id, owner.client, deadline, id.begun >= evidence_from_)
           .second) {
    throw ProtocolError("a transaction id was used again");
  }
  if (begin.first_begun) live_.at(id).rerun_of(*begin.first_begun);
  owner.sequence = begin.sequence;
  owner.current = owner.last_begun = id;
  owner.seat = kInitiator;
  alarm_ = std::min(alarm_, deadline);
}

void Coordinator::enlisted(SessionId session, const Enlisted& enlisted, Time now) {
  const ResourceInfo* info = resource(enlisted.resource);
  if (!info) throw ProtocolError(fmt::format("there is no resource \"{}\"", enlisted.resource));
  const Seat seat = sessions_.at(session).seat;
  deliver(require_current(session), [&](Arbiter& tx) {
    Branch branch = info->branch(0, !enlisted.read_only);
    seat == kInitiator ? tx.enlisted(std::move(branch), now)
                       : tx.joiner_enlisted(seat, std::move(branch), now);
  });
}

void Coordinator::intent(SessionId session, Time now) {
  deliver(require_begun(session), [&](Arbiter& tx) { tx.intended(objection_to(tx), now); });
}

void Coordinator::commit(SessionId session, const Commit& commit, Time now) {
  deliver(require_begun(session), [&](Arbiter& tx) {
    tx.ended(kInitiator, commit.ended);
    tx.asked(objection_to(tx), now);
  });
}

void Coordinator::abort(SessionId session, const Abort& abort, Time now) {
  deliver(require_begun(session), [&](Arbiter& tx) { tx.vetoed(abort.reason, now); });
}

void Coordinator::rolling_back(SessionId session, Time now) {
  const Seat seat = sessions_.at(session).seat;
  deliver(require_current(session), [&](Arbiter& tx) { tx.rolling_back(seat, now); });
}

void Coordinator::release(SessionId session, const Release& release, Time now) {
  const TxId id = require_current(session);
  Session& client = sessions_.at(session);
  deliver(id, [&](Arbiter& tx) {
    client.seat == kInitiator ? tx.released(release, now)
                              : tx.joiner_left(client.seat, release, now);
  });
  client.current.reset();
}

void Coordinator::close_session(SessionId session, Time now) {
  if (const std::optional<TxId> id = current(session)) {
    const Seat seat = sessions_.at(session).seat;
    deliver(*id, [&](Arbiter& tx) {
      seat == kInitiator ? tx.client_lost(now) : tx.joiner_left(seat, std::nullopt, now);
    });
  }
  sessions_.erase(session);
}

void Coordinator::share(SessionId session, const Share& share) {
  deliver(require_begun(session), [&](Arbiter& tx) { tx.shared(share.secret); });
}

// A wrong secret gets the same answer as a transaction that is over.
Joined Coordinator::join(SessionId session, const Join& join, Time now) {
  Session& guest = sessions_.at(session);
  if (guest.current) throw ProtocolError("a join came before the last transaction was released");
  const std::optional<Token> token = Token::parse(join.token);
  if (!token) return {kNotAToken};
  if (token->id.log != log_) return {"another tmd began it, and all its processes must use one"};
  const auto entry = live_.find(token->id);
  if (entry == live_.end() || !entry->second.opens_to(token->secret)) {
    return {"it has ended, or the token is wrong"};
  }
  Joined joined = entry->second.joined(session, guest.client, now);
  if (joined.refusal.empty()) {
    guest.current = token->id;
    guest.seat = entry->second.seat_of(joined.first_branch);
  }
  return joined;
}

void Coordinator::vote(SessionId session, const Vote& vote, Time now) {
  const TxId id = require_current(session);
  const Seat seat = sessions_.at(session).seat;
  if (seat == kInitiator) throw ProtocolError("only a joiner votes");
  deliver(id, [&](Arbiter& tx) {
    tx.ended(seat, vote.ended);
    tx.voted(seat, now);
  });
}

void Coordinator::seal(SessionId session, const Seal& seal, Time now) {
  deliver(require_begun(session), [&](Arbiter& tx) { tx.close_company(seal, now); });
}

std::optional<TxId> Coordinator::await(SessionId session, Time now) {
  const Session& client = sessions_.at(session);
  const bool joiner = client.seat != kInitiator;
  const std::optional<TxId> id = joiner ? client.current : client.last_begun;
  if (!id || (!joiner && client.current)) throw ProtocolError("there is nothing to await");
  if (!live_.contains(*id)) return id;
  deliver(*id, [&](Arbiter& tx) { tx.awaited(client.seat, now); });
  return std::nullopt;
}

std::optional<TxId> Coordinator::current(SessionId session) const {
  const auto entry = sessions_.find(session);
  return entry == sessions_.end() ? std::nullopt : entry->second.current;
}

void Coordinator::wake(Time now) {
  if (now < alarm_) return;
  alarm_ = kNever;
  for (const auto& [number, session] : sessions_) {
    if (session.current) deliver(*session.current, [&](Arbiter& tx) { tx.wake(now); });
  }
}

void Coordinator::has_waiters(const BranchId& branch, Time now) {
  deliver(branch.tx, [&](Arbiter& tx) { tx.has_waiters(branch.number, now); });
}

void Coordinator::recorded(const TxId& id, Time now) {
  deliver(id, [&](Arbiter& tx) { tx.recorded(now); });
}

void Coordinator::log_failed(const std::string& cause) {
  court_.log_failure = cause;
  for (auto& [id, tx] : live_) tx.log_failed();
}

void Coordinator::object(const std::string& resource, const std::string& objection) {
  if (objection.empty()) {
    objections_.erase(resource);
  } else {
    objections_[resource] = objection;
  }
}

std::set<BranchId> Coordinator::adopt(Decision decision, const std::set<BranchId>& prepared,
                                      Time now) {
  const TxId id = decision.id;
  assert(!knows(id));
  live_.emplace(id, Arbiter(court_, std::move(decision), now));
  std::set<BranchId> uncovered;
  deliver(id, [&](Arbiter& tx) {
    for (const BranchId& branch : prepared) {
      if (!tx.found(sighted(branch), now)) uncovered.insert(branch);
    }
    tx.resume(now);
  });
  return uncovered;
}

Coordinator::Claim Coordinator::found(const BranchId& branch, Time now) {
  Claim claim = expects(branch.tx) ? Claim::Handled : Claim::Dormant;
  deliver(branch.tx, [&](Arbiter& tx) {
    claim = tx.found(sighted(branch), now) ? Claim::Handled : Claim::Uncovered;
  });
  return claim;
}

void Coordinator::settled(const BranchId& branch, Finding finding, Time now) {
  deliver(branch.tx, [&](Arbiter& tx) { tx.settled(branch.number, finding, now); });
}

void Coordinator::troubled(const BranchId& branch, const std::string& trouble) {
  deliver(branch.tx, [&](Arbiter& tx) { tx.troubled(branch.number, trouble); });
}

Time Coordinator::yield_evidence(Time wish) {
  for (const auto& [id, tx] : live_) {
    if (id.begun >= wish) break;
    if (tx.undecided()) wish = id.begun;
  }
  evidence_from_ = std::max(evidence_from_, wish);
  return wish;
}

std::optional<Ruling> Coordinator::rule(const TxId& id, const Intervention& intervention) const {
  const auto entry = live_.find(id);
  if (entry == live_.end()) return std::nullopt;
  return entry->second.rule(intervention);
}

void Coordinator::intervene(const TxId& id, const Intervention& intervention, Time now) {
  deliver(id, [&](Arbiter& tx) { tx.intervene(intervention, now); });
}

void Coordinator::sacrifice(const TxId& id, const std::string& reason, Time now) {
  deliver(id, [&](Arbiter& tx) { tx.sacrifice(reason, now); });
}

void Coordinator::doubt_inherited(Time now) {
  for (auto& [id, tx] : live_) {
    if (id.incarnation != incarnation_ || id.begun < started_) tx.doubt(now);
  }
}

std::optional<TxId> Coordinator::awaiting_evidence_from(const std::string& resource) const {
  for (const auto& [id, tx] : live_) {
    if (tx.writes_to(resource) && tx.report().outcome == Outcome::InProgress) return id;
  }
  return std::nullopt;
}

std::optional<Report> Coordinator::report(const TxId& id) const {
  if (const auto entry = live_.find(id); entry != live_.end()) return entry->second.report();
  if (expects(id)) return Report{.id = id.str(), .reason = "tmd has not heard of it"};
  return std::nullopt;
}

std::vector<Report> Coordinator::noteworthy() const {
  std::vector<Report> reports;
  for (const auto& [id, tx] : live_) {
    if (tx.noteworthy()) reports.push_back(tx.report());
  }
  return reports;
}

TxId Coordinator::require_current(SessionId session) const {
  const std::optional<TxId> id = current(session);
  if (!id) throw ProtocolError("a request needs a transaction, and none has begun");
  return *id;
}

TxId Coordinator::require_begun(SessionId session) const {
  const TxId id = require_current(session);
  if (sessions_.at(session).seat != kInitiator) {
    throw ProtocolError("a joiner sent a request that only the initiator may");
  }
  return id;
}

// Begin has no answer, so a client can be far into a transaction that is still news here.
bool Coordinator::expects(const TxId& id) const {
  if (id.log != log_ || id.incarnation != incarnation_ || id.begun < started_) return false;
  const auto owner = sessions_.find(id.session);
  if (owner == sessions_.end()) return id.session > last_session_;
  return id.sequence > owner->second.sequence;
}

// It is prepared, so whatever the config says today, it is no last resource.
Branch Coordinator::sighted(const BranchId& branch) const {
  const ResourceInfo* info = resource(branch.resource);
  return {.number = branch.number,
          .resource = branch.resource,
          .witnessed = info && info->has_tables()};
}

const ResourceInfo* Coordinator::resource(const std::string& name) const {
  const auto info = std::ranges::find(resources_, name, &ResourceInfo::name);
  return info == resources_.end() ? nullptr : &*info;
}

std::string Coordinator::objection_to(const Arbiter& tx) const {
  for (const auto& [name, objection] : objections_) {
    if (tx.writes_to(name)) return objection;
  }
  return {};
}

}  // namespace tmd::xa
