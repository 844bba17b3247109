// tests/switches/scripted.cpp: the scripted resource manager's switch.
#include "tests/switches/scripted.hpp"

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>

namespace tmd::test {
namespace {

using State = ScriptedBranch::State;
using Effect = Rule::Effect;

struct Opened {
  Side side;
  SharedScript script;
  std::size_t cursor = 0;
};

// By thread and rmid. Never destroyed, because a thread may close at its very end.
struct Openings {
  std::mutex mutex;
  std::map<std::pair<pid_t, int>, Opened> all;
};
Openings& openings = *new Openings;

// A call from a thread that has not opened it would go unnoticed in a real one.
Opened& opened(int rmid) {
  const std::scoped_lock lock(openings.mutex);
  return openings.all.at({::gettid(), rmid});
}

std::optional<Rule> take_rule(const Opened& self, Verb verb) {
  std::optional<Rule> taken;
  {
    const SharedScript::Locked script = self.script.operator->();
    ++script->count(self.side, verb);
    for (Rule& rule : script->rules) {
      if (taken || rule.times == 0 || rule.side != self.side || rule.verb != verb) continue;
      taken = rule;
      if (rule.times != kAlways) --rule.times;
    }
  }
  while (taken && taken->effect == Effect::Hang) ::pause();
  if (taken && taken->effect == Effect::Crash) std::raise(SIGKILL);
  if (taken && taken->effect == Effect::Exit) std::_Exit(3);
  return taken;
}

int breach(Script& script) {
  ++script.breaches;
  return XAER_PROTO;
}

int act(Script& script, Verb verb, ScriptedBranch& branch, const XID& xid, long flags) {
  if (verb == Verb::Start) {
    if (branch.state != State::None) return XAER_DUPID;
    if (script.write(0)) return XAER_PROTO;
    branch = {State::Active, xid, ::gettid()};
    return XA_OK;
  }
  if (branch.state == State::None) return XAER_NOTA;
  if (branch.state == State::Heuristic && verb != Verb::Forget) return branch.heuristic;
  switch (verb) {
    case Verb::End:
      if (branch.state != State::Active || branch.thread != ::gettid()) return breach(script);
      branch.state = State::Idle;
      return XA_OK;
    case Verb::Prepare:
      if (branch.state != State::Idle) return breach(script);
      branch.state = branch.work != 0 ? State::Prepared : State::None;
      return branch.work != 0 ? XA_OK : XA_RDONLY;
    case Verb::Commit:
      if (branch.state != (flags == TMONEPHASE ? State::Idle : State::Prepared)) {
        return breach(script);
      }
      script.committed += branch.work;
      break;
    case Verb::Rollback:
      if (branch.state == State::Active && ::kill(branch.thread, 0) == 0) return XAER_PROTO;
      break;
    default:
      if (branch.state != State::Heuristic) return XAER_NOTA;
  }
  branch.state = State::None;
  return XA_OK;
}

// What a resource manager must have done, to return that code.
void live_up_to(Script& script, const Rule& rule, ScriptedBranch& branch, const XID& xid) {
  const bool rollback_only = rule.verb == Verb::Start || rule.verb == Verb::End;
  if (xopen::is_heuristic(rule.code)) {
    if (rule.code == XA_HEURCOM) script.committed += branch.work;
    branch = {.state = State::Heuristic, .xid = xid, .heuristic = rule.code};
  } else if (xopen::is_rollback(rule.code)) {
    branch = {rollback_only ? State::Idle : State::None, xid};
  } else if (rule.code == XAER_NOTA || rule.code == XA_RDONLY ||
             rule.effect == Effect::BranchGoes) {
    branch.state = State::None;
  }
}

template <Verb kVerb>
int on_branch(XID* xid, int rmid, long flags) {
  const Opened& self = opened(rmid);
  const std::optional<Rule> rule = take_rule(self, kVerb);
  const SharedScript::Locked script = self.script.operator->();
  auto* branch = std::ranges::find_if(script->branches, [&](const ScriptedBranch& other) {
    return other.state != State::None && std::memcmp(&other.xid, xid, sizeof *xid) == 0;
  });
  if (branch == script->branches.end()) {
    branch = std::ranges::find(script->branches, State::None, &ScriptedBranch::state);
  }
  if (!rule) return act(*script, kVerb, *branch, *xid, flags);
  if (rule->effect == Effect::CallWorks) {
    act(*script, kVerb, *branch, *xid, flags);
  } else {
    live_up_to(*script, *rule, *branch, *xid);
  }
  return rule->code;
}

int on_open(char* info, int rmid, long /*flags*/) {
  const std::string text(info, std::strcspn(info, ";"));
  const Side side = text.starts_with("tmd:") ? Side::Tmd : Side::App;
  if (side == Side::Tmd) std::fprintf(stderr, "opening %s\n", info);  // as a careless one might
  if (side == Side::App && !text.starts_with("app:")) return XAER_INVAL;
  Opened self{side, {text.substr(4), false}};
  if (!self.script) return XAER_RMERR;
  if (side == Side::Tmd) self.script->daemons_process = ::getpid();
  if (const std::optional<Rule> rule = take_rule(self, Verb::Open)) return rule->code;
  const std::scoped_lock lock(openings.mutex);
  openings.all.insert_or_assign({::gettid(), rmid}, std::move(self));
  return XA_OK;
}

int on_close(char* /*info*/, int rmid, long /*flags*/) {
  const Opened& self = opened(rmid);
  if (self.side == Side::Tmd && self.script->daemons_process == ::getpid()) {
    self.script->daemons_process = 0;
  }
  const std::scoped_lock lock(openings.mutex);
  openings.all.erase({::gettid(), rmid});
  return XA_OK;
}

int on_recover(XID* xids, long count, int rmid, long flags) {
  Opened& self = opened(rmid);
  if (const std::optional<Rule> rule = take_rule(self, Verb::Recover)) return rule->code;
  const SharedScript::Locked script = self.script.operator->();
  if ((flags & TMSTARTRSCAN) != 0 || script->restarts_scans) self.cursor = 0;
  int found = 0;
  for (; self.cursor < script->branches.size() && found < count; ++self.cursor) {
    const ScriptedBranch& branch = script->branches[self.cursor];
    if (branch.state >= State::Prepared) xids[found++] = branch.xid;
  }
  return found;
}

constexpr xa_switch_t with_flags(long flags) {
  return {"Scripted",
          flags,
          0,
          on_open,
          on_close,
          on_branch<Verb::Start>,
          on_branch<Verb::End>,
          on_branch<Verb::Rollback>,
          on_branch<Verb::Prepare>,
          on_branch<Verb::Commit>,
          on_recover,
          on_branch<Verb::Forget>};
}

}  // namespace
}  // namespace tmd::test

extern "C" {
xa_switch_t scripted_switch = tmd::test::with_flags(TMNOMIGRATE);
xa_switch_t dynamic_switch = tmd::test::with_flags(TMREGISTER);
xa_switch_t empty_switch{};
xa_switch_t* pointer_to_switch = &scripted_switch;
}
