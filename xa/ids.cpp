#include "xa/ids.hpp"

#include <array>
#include <charconv>
#include <tuple>

namespace tmd::xa {
namespace {

constexpr std::string_view kFormat = "tmd1";
constexpr int kBase = 36;
constexpr std::size_t kLogDigits = 13;
constexpr std::size_t kTimeDigits = 9;

void append_digits(std::string& text, std::uint64_t value, std::size_t width = 0) {
  std::array<char, kLogDigits> digits{};
  const char* end = std::to_chars(digits.begin(), digits.end(), value, kBase).ptr;
  const auto length = static_cast<std::size_t>(end - digits.data());
  if (length < width) text.append(width - length, '0');
  text.append(digits.data(), length);
}

// Consumes `separator` and the number behind it.
template <class Number>
bool take(std::string_view& text, char separator, Number& value, int base = kBase) {
  if (!text.starts_with(separator)) return false;
  const auto [end, error] =
      std::from_chars(text.data() + 1, text.data() + text.size(), value, base);
  text.remove_prefix(end - text.data());
  return error == std::errc();
}

}  // namespace

bool is_resource_name(std::string_view name) {
  constexpr std::string_view kAllowed =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
  return !name.empty() && name.size() <= kMaxResourceName &&
         name.find_first_not_of(kAllowed) == std::string_view::npos;
}

std::string log_name(LogId log) {
  std::string text;
  append_digits(text, log, kLogDigits);
  return text;
}

std::string id_boundary(LogId log, Time time) {
  std::string text;
  text.reserve(64);
  append_digits(text.append(kFormat) += '-', log, kLogDigits);
  append_digits(text += '-', std::max(time, Time{}).time_since_epoch().count(), kTimeDigits);
  return text;
}

// 64-bit FNV-1a.
std::uint64_t stable_hash(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return hash;
}

std::optional<TxId> TxId::parse(std::string_view text) {
  if (!text.starts_with(kFormat)) return std::nullopt;
  std::string_view rest = text.substr(kFormat.size());
  TxId id;
  Duration::rep begun = 0;
  if (!take(rest, '-', id.log) || !take(rest, '-', begun) || !take(rest, '-', id.incarnation) ||
      !take(rest, '-', id.session) || !take(rest, '-', id.sequence)) {
    return std::nullopt;
  }
  id.begun = Time{Duration{begun}};
  if (id.begun > kLatestBegin || id.str() != text) return std::nullopt;
  return id;
}

std::string TxId::str() const {
  std::string text = id_boundary(log, begun);
  for (const std::uint32_t field : {incarnation, session, sequence}) {
    append_digits(text += '-', field);
  }
  return text;
}

bool operator<(const TxId& left, const TxId& right) {
  return std::tie(left.log, left.begun, left.incarnation, left.session, left.sequence) <
         std::tie(right.log, right.begun, right.incarnation, right.session, right.sequence);
}

std::optional<BranchId> BranchId::parse(std::string_view text) {
  const std::size_t dot = text.find('.');
  const std::optional<TxId> tx = TxId::parse(text.substr(0, dot));
  if (!tx || dot == std::string_view::npos) return std::nullopt;
  BranchId id{*tx};
  std::string_view rest = text.substr(dot);
  if (!take(rest, '.', id.number, 10) || rest.empty()) return std::nullopt;
  id.resource = rest.substr(1);
  if (!is_resource_name(id.resource) || id.qualifier() != text.substr(dot)) return std::nullopt;
  return id;
}

std::string BranchId::qualifier() const { return '.' + std::to_string(number) + '.' + resource; }

std::string BranchId::short_name() const { return tx.str() + '.' + std::to_string(number); }

bool operator<(const BranchId& left, const BranchId& right) {
  if (left.tx != right.tx) return left.tx < right.tx;
  return std::tie(left.number, left.resource) < std::tie(right.number, right.resource);
}

}  // namespace tmd::xa
