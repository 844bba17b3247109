#include "journal/etcd/store.hpp"

#include <fmt/format.h>

#include "journal/etcd/election.hpp"

namespace tmd::etcd {
namespace {

// A nested transaction may have as many operations as its parent leaves of the limit. The parent
// also writes the head, and may delete a staged piece.
constexpr std::size_t kGroupSize = kMaxOperations / 2;
constexpr std::size_t kOwnOperations = 2;
constexpr std::size_t kMaxPieceOperations = (kGroupSize - kOwnOperations) * kGroupSize;

// Well within etcd's default --max-request-bytes, which is 1.5 MiB.
constexpr std::size_t kMaxPieceBytes = 512 << 10;

constexpr std::string_view kHead = "head";
constexpr std::string_view kStaged = "staged/";

api::Txn piece_of(std::span<api::Operation> operations) {
  api::Txn piece;
  const bool nests = operations.size() > kMaxOperations - kOwnOperations;
  api::Txn* group = &piece;
  for (std::size_t i = 0; i < operations.size(); ++i) {
    if (nests && i % kGroupSize == 0) group = piece.add_then()->mutable_nested();
    *group->add_then() = std::move(operations[i]);
  }
  return piece;
}

// At least one, and each fits into a request.
std::vector<api::Txn> pieces_of(Operations operations) {
  std::vector<api::Txn> pieces;
  std::span rest(operations);
  do {
    std::size_t count = 0;
    for (std::size_t bytes = 0; count < std::min(rest.size(), kMaxPieceOperations); ++count) {
      bytes += rest[count].ByteSizeLong();
      if (bytes > kMaxPieceBytes && count > 0) break;
    }
    pieces.push_back(piece_of(rest.first(count)));
    rest = rest.subspan(count);
  } while (!rest.empty());
  return pieces;
}

xa::LogError deposed() { return xa::LogError("this tmd is no longer its group's leader"); }

}  // namespace

Store::Store(Cluster& cluster, Lease mandate)
    : client_(cluster), mandate_(mandate), root_(cluster.options.prefix + "log/") {}

api::TxnReply Store::read(const Operations& gets) {
  for (;;) {
    place_staged();
    api::Txn txn;
    txn.mutable_then()->Add(gets.begin(), gets.end());
    if (std::optional<api::TxnReply> reply = try_run(txn)) return std::move(*reply);
  }
}

api::Entries Store::page_of(const std::string& folder, const std::string& after, std::size_t limit,
                            const std::string& before) {
  const std::string start = key(folder);
  api::TxnReply reply =
      read({get(start + after + '\0', before.empty() ? end_of(start) : start + before,
                static_cast<std::int64_t>(std::clamp<std::size_t>(limit, 1, INT32_MAX)))});
  if (limit == 0) return {};  // which etcd would take for no limit
  return std::move(*reply.mutable_results(0)->mutable_got());
}

void Store::for_each_in(const std::string& folder, const Visit& visit) {
  for (std::string after;;) {
    const api::Entries page = page_of(folder, after, kPageSize);
    for (const api::Entry& entry : page.entries()) visit(entry);
    if (!page.more()) return;
    after = name_in(folder, *page.entries().rbegin());
  }
}

void Store::for_each_of(std::span<const api::Operation> gets, const Visit& visit) {
  while (!gets.empty()) {
    const std::span some = gets.first(std::min(gets.size(), kMaxOperations));
    gets = gets.subspan(some.size());
    const api::TxnReply reply = read({some.begin(), some.end()});
    for (const api::Result& result : reply.results()) {
      for (const api::Entry& entry : result.got().entries()) visit(entry);
    }
  }
}

void Store::change(const Plan& plan) {
  do {
    place_staged();
  } while (!try_change(plan));
}

xa::LogError Store::damaged(const std::string& key) const {
  return xa::LogError(fmt::format("the log in etcd is damaged: \"{}\" is unreadable", key), "",
                      "Something other than tmd has written under its prefix.");
}

bool Store::try_change(const Plan& plan) {
  stored::Head next = head_;
  std::vector<api::Txn> pieces = pieces_of(plan(next));
  tokens_.insert(next.current().token());
  if (pieces.size() == 1) return try_write(std::move(pieces.front()), std::move(next));

  for (std::size_t piece = 0; piece < pieces.size(); ++piece) {
    api::Txn txn;
    *txn.add_then() = put(staged_key(piece), pieces[piece].SerializeAsString());
    if (!try_write(std::move(txn), head_)) return false;
  }
  next.set_staged(static_cast<std::uint32_t>(pieces.size()));
  if (!try_write({}, std::move(next))) return false;
  place_staged();
  return true;
}

// The request may have been sent twice, and then it is refused because it has landed.
bool Store::try_write(api::Txn txn, stored::Head next) {
  next.set_format(kFormat);
  next.set_serial(++serial_);
  const std::string written = next.SerializeAsString();
  *txn.add_then() = put(key(kHead), written);
  const std::optional<api::TxnReply> reply = try_run(txn);
  if (!reply) return head_.SerializeAsString() == written;
  head_ = std::move(next);
  revision_ = reply->header().revision();
  return true;
}

std::optional<api::TxnReply> Store::try_run(api::Txn& txn) {
  const std::string leader = leader_key(client_.options());
  *txn.add_conditions() = leased_by(leader, mandate_);
  *txn.add_conditions() = modified_at(key(kHead), revision_);
  *txn.add_otherwise() = get(leader);
  *txn.add_otherwise() = get(key(kHead));
  api::TxnReply reply = client_.run(txn);
  cluster_id_ = reply.header().cluster();
  if (reply.held()) return reply;
  catch_up(reply);
  return std::nullopt;
}

void Store::catch_up(const api::TxnReply& refused) {
  const auto& leader = refused.results(0).got().entries();
  const auto& found = refused.results(1).got().entries();
  if (leader.empty() || leader[0].lease() != mandate_) throw deposed();
  if (found.empty()) throw xa::LogError("the log has been deleted from etcd");

  stored::Head head;
  if (!head.ParseFromString(found[0].value())) throw damaged(key(kHead));
  if (head.format() != kFormat) {
    throw xa::LogError(fmt::format("the log in etcd has format version {}", head.format()),
                       fmt::format("This tmd reads version {}.", kFormat),
                       "Run the release of tmd that wrote the log, or a later one.");
  }
  if (!tokens_.empty() && !tokens_.contains(head.current().token())) throw deposed();
  if (found[0].modified() < revision_) {
    throw xa::LogError("etcd has lost writes that it had confirmed");
  }
  head_ = std::move(head);
  revision_ = found[0].modified();
}

// From the last piece down. Each takes with it whatever an abandoned change has left above it.
void Store::place_staged() {
  while (head_.staged() > 0) {
    const std::uint32_t piece = head_.staged() - 1;
    api::Txn fetch;
    *fetch.add_then() = get(staged_key(piece));
    const std::optional<api::TxnReply> reply = try_run(fetch);
    if (!reply) continue;

    const auto& found = reply->results(0).got().entries();
    api::Txn txn;
    if (found.empty() || !txn.ParseFromString(found[0].value())) throw damaged(staged_key(piece));
    *txn.add_then() = erase(staged_key(piece), end_of(key(kStaged)));
    stored::Head next = head_;
    next.set_staged(piece);
    try_write(std::move(txn), std::move(next));
  }
}

std::string Store::staged_key(std::size_t piece) const {
  return fmt::format("{}{:010}", key(kStaged), piece);
}

}  // namespace tmd::etcd
