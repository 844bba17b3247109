// xa/messages.hpp: the protocol's messages as plain values. xa/tmd.proto documents each.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "xa/resource.hpp"
#include "xa/states.hpp"

namespace tmd::xa {

inline constexpr std::uint32_t kProtocolVersion = 1;
inline constexpr Duration kMaxTimeout = std::chrono::hours(24);

// Of an application's name or a reason, in bytes. The daemon keeps no more.
inline constexpr std::size_t kMaxText = 1000;

// No transaction is the victim of a deadlock before it is this old.
inline constexpr Duration kYoungestVictim{100};

inline constexpr const char* kTimeoutPassed = "its timeout passed";

struct Hello {
  std::uint32_t version = kProtocolVersion;
  std::string application;
  bool joining = false;
};

struct Begin {
  std::uint32_t sequence = 0;
  Time begun;
  Duration timeout{};
  std::optional<Time> first_begun;
};

struct Check {
  std::string resource;
  std::optional<BranchNumber> branch;
  std::string account;
};

struct Enlisted {
  std::string resource;
  bool read_only = false;
};

struct Intent {};

struct Commit {
  std::vector<BranchNumber> ended;
};

struct Abort {
  std::string reason;
};

struct RollingBack {};

struct Release {
  Outcome outcome = Outcome::Unknown;
  std::string reason;
  std::vector<BranchNumber> unfinished;
  std::vector<BranchNumber> undone;
  bool retryable = false;
};

struct Inquire {
  std::string id;
};

struct Share {
  std::string secret;
};

struct Join {
  std::string token;
};

struct Vote {
  std::vector<BranchNumber> ended;
};

struct Seal {
  std::optional<std::uint32_t> joins;
};

struct Await {};
struct Why {};
struct CloseGate {};
struct OpenGate {};

// An operator's request, still encoded: the protocol has no use for its parts.
struct AdminRequest {
  std::string message;
};

using Request =
    std::variant<Hello, Begin, Check, Enlisted, Intent, Commit, Abort, Release, Inquire, Share,
                 Join, Vote, Seal, Await, RollingBack, Why, CloseGate, OpenGate, AdminRequest>;

struct Welcome {
  LogId log = 0;
  std::uint32_t incarnation = 0;
  SessionId session = 0;
  Time now;
  std::vector<ResourceInfo> resources;
  bool overlap = true;
  std::uint32_t epoch = 0;
};

struct Checked {
  std::string refusal;
  bool retryable = false;
};

struct Failure {
  std::string message;
};

struct Joined {
  std::string refusal;
  BranchNumber first_branch = 0;
  Time deadline;
};

struct Sealed {
  std::string refusal;
  bool retryable = false;
  std::vector<Branch> joined;
};

struct Noted {};
struct Granted {};

struct Standby {
  std::string leader;
  std::string trouble;
  Duration failover{};
};

struct Goodbye {
  std::optional<Standby> standby;
};

using Response =
    std::variant<Welcome, Checked, Granted, Report, Failure, Goodbye, Noted, Joined, Sealed>;

// A peer sent something that the protocol does not allow. Its session ends.
class ProtocolError : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

// For std::visit with one lambda for each kind of message.
template <class... Cases>
struct Match : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Match(Cases...) -> Match<Cases...>;

}  // namespace tmd::xa
