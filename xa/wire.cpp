#include "xa/wire.hpp"

#include <fmt/format.h>
#include <boost/endian/conversion.hpp>
#include <boost/locale/encoding_utf.hpp>

#include <array>

#include "xa/tmd.pb.h"

namespace tmd::xa {
namespace {

constexpr std::size_t kHeaderSize = 4;

std::string clipped(const std::string& text) { return text.substr(0, kMaxText); }

// The schema's enums list their values in the order of ours.
template <class To, class From>
To convert(From value, To last) {
  const int number = static_cast<int>(value);
  if (number < 0 || number > static_cast<int>(last)) {
    throw ProtocolError(fmt::format("a message holds the unknown enum value {}", number));
  }
  return static_cast<To>(number);
}

BranchNumber branch_number(std::uint32_t number) {
  if (number >= kBranchNumbers) throw ProtocolError(fmt::format("there is no branch {}", number));
  return static_cast<BranchNumber>(number);
}

std::vector<BranchNumber> branch_numbers(
    const google::protobuf::RepeatedField<std::uint32_t>& numbers) {
  std::vector<BranchNumber> checked;
  for (const std::uint32_t number : numbers) checked.push_back(branch_number(number));
  return checked;
}

template <class Message>
Message parse(std::string_view bytes) {
  Message message;
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    throw ProtocolError(fmt::format("a frame of {} bytes is not a tmd message", bytes.size()));
  }
  return message;
}

void fill(wire::Branch& out, const Branch& branch) {
  out.set_number(branch.number);
  out.set_resource(branch.resource);
  out.set_read_only(!branch.writes);
  out.set_witnessed(branch.witnessed);
  out.set_state(convert(branch.state, wire::Branch::State_MAX));
  out.set_note(utf8(branch.note));
  out.set_last_resource(branch.last);
  if (branch.forced) out.set_forced(std::string(to_string(*branch.forced)));
}

void fill(wire::Request& out, const Hello& hello) {
  out.mutable_hello()->set_joining(hello.joining);
  out.mutable_hello()->set_version(hello.version);
  out.mutable_hello()->set_application(utf8(clipped(hello.application)));
}

void fill(wire::Request& out, const Begin& begin) {
  out.mutable_begin()->set_sequence(begin.sequence);
  out.mutable_begin()->set_begun(begin.begun.time_since_epoch().count());
  out.mutable_begin()->set_timeout_ms(begin.timeout.count());
  if (begin.first_begun) {
    out.mutable_begin()->set_first_begun(begin.first_begun->time_since_epoch().count());
  }
}

void fill(wire::Request& out, const Check& check) {
  out.mutable_check()->set_resource(check.resource);
  out.mutable_check()->set_account(utf8(check.account));
  if (check.branch) out.mutable_check()->set_branch(*check.branch);
}

void fill(wire::Request& out, const Enlisted& enlisted) {
  out.mutable_enlisted()->set_resource(enlisted.resource);
  out.mutable_enlisted()->set_read_only(enlisted.read_only);
}

void fill(wire::Request& out, const Release& release) {
  wire::Release& message = *out.mutable_release();
  message.set_outcome(convert(release.outcome, wire::Outcome_MAX));
  message.set_reason(utf8(clipped(release.reason)));
  for (const BranchNumber number : release.unfinished) message.add_unfinished(number);
  for (const BranchNumber number : release.undone) message.add_undone(number);
  message.set_retryable(release.retryable);
}

void fill(wire::Request& out, const Share& share) {
  out.mutable_share()->set_secret(utf8(share.secret));
}

void fill(wire::Request& out, const Join& join) { out.mutable_join()->set_token(utf8(join.token)); }

void fill(wire::Request& out, const Vote& vote) {
  out.mutable_vote()->mutable_ended()->Add(vote.ended.begin(), vote.ended.end());
}

void fill(wire::Request& out, const Seal& seal) {
  wire::Seal& message = *out.mutable_seal();
  if (seal.joins) message.set_joins(*seal.joins);
}

void fill(wire::Request& out, Await) { out.mutable_await(); }

void fill(wire::Request& out, const Inquire& ask) { out.mutable_inquire()->set_id(utf8(ask.id)); }
void fill(wire::Request& out, const Abort& abort) {
  out.mutable_abort()->set_reason(utf8(clipped(abort.reason)));
}

void fill(wire::Request& out, RollingBack) { out.mutable_rolling_back(); }
void fill(wire::Request& out, Why) { out.mutable_why(); }
void fill(wire::Request& out, CloseGate) { out.mutable_close_gate(); }
void fill(wire::Request& out, OpenGate) { out.mutable_open_gate(); }
void fill(wire::Request& out, Intent) { out.mutable_intent(); }
void fill(wire::Request& out, const Commit& commit) {
  out.mutable_commit()->mutable_ended()->Add(commit.ended.begin(), commit.ended.end());
}

void fill(wire::Request& out, const AdminRequest& admin) {
  std::ignore = out.ParseFromString(admin.message);
}

void fill(wire::Response& out, const Welcome& welcome) {
  wire::Welcome& message = *out.mutable_welcome();
  message.set_log(welcome.log);
  message.set_incarnation(welcome.incarnation);
  message.set_session(welcome.session);
  message.set_now(welcome.now.time_since_epoch().count());
  for (const ResourceInfo& info : welcome.resources) {
    wire::Welcome::Resource& resource = *message.add_resources();
    resource.set_name(info.name);
    resource.set_dialect(convert(info.dialect, wire::Dialect_MAX));
    resource.set_schema(info.schema);
    resource.set_last_resource(!info.prepares);
  }
  message.set_overlap(welcome.overlap);
  message.set_epoch(welcome.epoch);
}

void fill(wire::Response& out, const Checked& checked) {
  out.mutable_checked()->set_refusal(utf8(checked.refusal));
  out.mutable_checked()->set_retryable(checked.retryable);
}

void fill(wire::Response& out, const Failure& failure) {
  out.mutable_failure()->set_message(utf8(failure.message));
}

void fill(wire::Response& out, const Report& report) {
  to_wire(report, *out.mutable_transaction());
}

void fill(wire::Response& out, const Joined& joined) {
  wire::Joined& message = *out.mutable_joined();
  message.set_refusal(utf8(joined.refusal));
  message.set_first_branch(joined.first_branch);
  message.set_deadline(joined.deadline.time_since_epoch().count());
}

void fill(wire::Response& out, const Sealed& sealed) {
  wire::Sealed& message = *out.mutable_sealed();
  message.set_refusal(utf8(sealed.refusal));
  message.set_retryable(sealed.retryable);
  for (const Branch& branch : sealed.joined) fill(*message.add_joined(), branch);
}

void fill(wire::Response& out, Noted) { out.mutable_noted(); }
void fill(wire::Response& out, Granted) { out.mutable_granted(); }

void fill(wire::Response& out, const Goodbye& goodbye) {
  wire::Goodbye& message = *out.mutable_goodbye();
  if (!goodbye.standby) return;
  message.mutable_standby()->set_leader(utf8(goodbye.standby->leader));
  message.mutable_standby()->set_trouble(utf8(goodbye.standby->trouble));
  message.mutable_standby()->set_failover_ms(goodbye.standby->failover.count());
}

template <class Message, class Value>
std::string serialize(const Value& value) {
  Message message;
  std::visit([&](const auto& kind) { fill(message, kind); }, value);
  return message.SerializeAsString();
}

Check from_wire(const wire::Check& message) {
  Check check{.resource = clipped(message.resource()), .account = clipped(message.account())};
  if (message.has_branch()) check.branch = branch_number(message.branch());
  return check;
}

Release from_wire(const wire::Release& message) {
  return {convert(message.outcome(), Outcome::Mixed), clipped(message.reason()),
          branch_numbers(message.unfinished()), branch_numbers(message.undone()),
          message.retryable()};
}

Welcome from_wire(const wire::Welcome& message) {
  Welcome welcome{message.log(), message.incarnation(), message.session(),
                  Time{Duration{message.now()}}};
  for (const wire::Welcome::Resource& resource : message.resources()) {
    welcome.resources.push_back({resource.name(), convert(resource.dialect(), Dialect::XOpen),
                                 resource.schema(), !resource.last_resource()});
  }
  welcome.overlap = message.overlap();
  welcome.epoch = message.epoch();
  return welcome;
}

Branch from_wire(const wire::Branch& branch) {
  return {branch_number(branch.number()),
          branch.resource(),
          !branch.read_only(),
          branch.witnessed(),
          convert(branch.state(), BranchState::Damaged),
          branch.note(),
          branch.last_resource()};
}

Joined from_wire(const wire::Joined& message) {
  return {message.refusal(), branch_number(message.first_branch()),
          Time{Duration{message.deadline()}}};
}

Sealed from_wire(const wire::Sealed& message) {
  Sealed sealed{message.refusal(), message.retryable()};
  for (const wire::Branch& branch : message.joined()) sealed.joined.push_back(from_wire(branch));
  return sealed;
}

Goodbye from_wire(const wire::Goodbye& message) {
  if (!message.has_standby()) return {};
  const wire::Goodbye::Standby& standby = message.standby();
  return {Standby{standby.leader(), standby.trouble(),
                  std::clamp(Duration{standby.failover_ms()}, Duration{}, kMaxTimeout)}};
}

Begin from_wire(const wire::Begin& message) {
  Begin begin{message.sequence(), Time{Duration{message.begun()}}, Duration{message.timeout_ms()}};
  if (message.has_first_begun()) begin.first_begun = Time{Duration{message.first_begun()}};
  return begin;
}

Report from_wire(const wire::Transaction& message) {
  Report report{message.id(), convert(message.outcome(), Outcome::Mixed), message.reason(),
                message.client()};
  for (const wire::Branch& branch : message.branches())
    report.branches.push_back(from_wire(branch));
  report.victim = message.victim();
  return report;
}

}  // namespace

std::string utf8(const std::string& text) { return boost::locale::conv::utf_to_utf<char>(text); }

std::string encode(const Request& request) { return serialize<wire::Request>(request); }
std::string encode(const Response& response) { return serialize<wire::Response>(response); }

Request decode_request(std::string_view message) {
  const auto request = parse<wire::Request>(message);
  switch (request.kind_case()) {
    case wire::Request::kHello:
      return Hello{request.hello().version(), clipped(request.hello().application()),
                   request.hello().joining()};
    case wire::Request::kBegin: return from_wire(request.begin());
    case wire::Request::kCheck: return from_wire(request.check());
    case wire::Request::kEnlisted:
      return Enlisted{clipped(request.enlisted().resource()), request.enlisted().read_only()};
    case wire::Request::kRollingBack: return RollingBack{};
    case wire::Request::kIntent: return Intent{};
    case wire::Request::kAbort: return Abort{clipped(request.abort().reason())};
    case wire::Request::kCommit: return Commit{branch_numbers(request.commit().ended())};
    case wire::Request::kRelease: return from_wire(request.release());
    case wire::Request::kInquire: return Inquire{clipped(request.inquire().id())};
    case wire::Request::kShare: return Share{clipped(request.share().secret())};
    case wire::Request::kJoin: return Join{clipped(request.join().token())};
    case wire::Request::kVote: return Vote{branch_numbers(request.vote().ended())};
    case wire::Request::kSeal:
      return request.seal().has_joins() ? Seal{request.seal().joins()} : Seal{};
    case wire::Request::kAwait: return Await{};
    case wire::Request::kWhy: return Why{};
    case wire::Request::kCloseGate: return CloseGate{};
    case wire::Request::kOpenGate: return OpenGate{};
    case wire::Request::KIND_NOT_SET:
      throw ProtocolError("a request is empty, or of a kind that this tmd does not know");
    default: return AdminRequest{std::string(message)};
  }
}

Response decode_response(std::string_view message) {
  const auto response = parse<wire::Response>(message);
  switch (response.kind_case()) {
    case wire::Response::kWelcome: return from_wire(response.welcome());
    case wire::Response::kChecked:
      return Checked{response.checked().refusal(), response.checked().retryable()};
    case wire::Response::kGranted: return Granted{};
    case wire::Response::kTransaction: return from_wire(response.transaction());
    case wire::Response::kFailure: return Failure{response.failure().message()};
    case wire::Response::kGoodbye: return from_wire(response.goodbye());
    case wire::Response::kNoted: return Noted{};
    case wire::Response::kJoined: return from_wire(response.joined());
    case wire::Response::kSealed: return from_wire(response.sealed());
    default: throw ProtocolError("a response is empty, or of a kind that was not asked for");
  }
}

void to_wire(const Report& report, wire::Transaction& out) {
  out.set_id(utf8(report.id));
  out.set_outcome(convert(report.outcome, wire::Outcome_MAX));
  out.set_reason(utf8(report.reason));
  out.set_client(utf8(report.client));
  out.set_victim(report.victim);
  for (const Branch& branch : report.branches) fill(*out.add_branches(), branch);
}

void append_frame(std::string& stream, std::string_view message) {
  std::array<unsigned char, kHeaderSize> header{};
  boost::endian::store_big_u32(header.data(), static_cast<std::uint32_t>(message.size()));
  stream.append(header.begin(), header.end()).append(message);
}

std::optional<std::string_view> take_frame(std::string_view& stream, std::size_t limit) {
  if (stream.size() < kHeaderSize) return std::nullopt;
  const std::size_t size =
      boost::endian::load_big_u32(reinterpret_cast<const unsigned char*>(stream.data()));
  if (size > limit) {
    throw ProtocolError(fmt::format("a frame of {} bytes is over the limit of {}", size, limit));
  }
  if (stream.size() - kHeaderSize < size) return std::nullopt;
  const std::string_view message = stream.substr(kHeaderSize, size);
  stream.remove_prefix(kHeaderSize + size);
  return message;
}

}  // namespace tmd::xa
