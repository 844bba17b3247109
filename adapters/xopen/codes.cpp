#include "adapters/xopen/codes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace tmd::xopen {
namespace {

constexpr std::array kVerbs{"xa_open",   "xa_start",    "xa_end",    "xa_prepare",
                            "xa_commit", "xa_rollback", "xa_forget", "xa_recover"};

struct Meaning {
  int code;
  const char* text;
};

constexpr std::array<Meaning, 24> kMeanings{{
    {XA_OK, "XA_OK"},
    {XA_RDONLY, "XA_RDONLY: the branch wrote nothing"},
    {XA_RETRY, "XA_RETRY: it cannot do that just now"},
    {XA_HEURMIX, "XA_HEURMIX: it has committed a part of the branch, and rolled back the rest"},
    {XA_HEURRB, "XA_HEURRB: it has rolled the branch back on its own"},
    {XA_HEURCOM, "XA_HEURCOM: it has committed the branch on its own"},
    {XA_HEURHAZ, "XA_HEURHAZ: it may have ended the branch on its own"},
    {XA_NOMIGRATE, "XA_NOMIGRATE: the branch cannot move to another thread"},
    {XA_RBROLLBACK, "XA_RBROLLBACK: it has rolled the branch back"},
    {XA_RBCOMMFAIL, "XA_RBCOMMFAIL: a connection within it failed"},
    {XA_RBDEADLOCK, "XA_RBDEADLOCK: the branch was in a deadlock"},
    {XA_RBINTEGRITY, "XA_RBINTEGRITY: the branch violates a constraint"},
    {XA_RBOTHER, "XA_RBOTHER: it has rolled the branch back"},
    {XA_RBPROTO, "XA_RBPROTO: a protocol error occurred within it"},
    {XA_RBTIMEOUT, "XA_RBTIMEOUT: the branch took too long"},
    {XA_RBTRANSIENT, "XA_RBTRANSIENT: the branch met a passing failure"},
    {XAER_ASYNC, "XAER_ASYNC: another call is still under way"},
    {XAER_RMERR, "XAER_RMERR: the resource manager met an error"},
    {XAER_NOTA, "XAER_NOTA: it knows no such branch"},
    {XAER_INVAL, "XAER_INVAL: it does not accept the arguments"},
    {XAER_PROTO, "XAER_PROTO: the branch or the thread is in the wrong state"},
    {XAER_RMFAIL, "XAER_RMFAIL: the resource manager is unavailable"},
    {XAER_DUPID, "XAER_DUPID: it has that branch already"},
    {XAER_OUTSIDE, "XAER_OUTSIDE: the thread is in a local transaction"},
}};

}  // namespace

std::optional<xa::Finding> finding_in(Verb verb, int code) {
  using xa::Finding;
  if (is_rollback(code)) return Finding::RolledBack;
  switch (code) {
    case XA_OK:
    case XA_RDONLY: return verb == Verb::Commit ? Finding::Committed : Finding::RolledBack;
    case XA_HEURCOM: return Finding::Committed;
    case XA_HEURRB: return Finding::RolledBack;
    case XA_HEURMIX: return Finding::Split;
    case XA_HEURHAZ: return Finding::Hazard;
    default: return std::nullopt;
  }
}

std::string describe(Verb verb, int code) {
  const char* call = kVerbs.at(static_cast<std::size_t>(verb));
  const auto* meaning = std::ranges::find(kMeanings, code, &Meaning::code);
  if (meaning != kMeanings.end()) return fmt::format("{} returned {}", call, meaning->text);
  return fmt::format("{} returned {}, which XA does not define", call, code);
}

}  // namespace tmd::xopen
