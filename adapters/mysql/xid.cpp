#include "adapters/mysql/xid.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "adapters/mysql/sql.hpp"

namespace tmd::mysql {
namespace {

std::string literal(std::string_view bytes) {
  const auto plain = [](char c) { return c >= ' ' && c <= '~' && c != '\'' && c != '\\'; };
  if (std::ranges::all_of(bytes, plain)) return fmt::format("'{}'", bytes);
  const std::vector<unsigned char> values(bytes.begin(), bytes.end());
  return fmt::format("X'{:02x}'", fmt::join(values, ""));
}

template <class Number>
bool read_number(std::string_view text, Number& number) {
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && rest == text.end();
}

}  // namespace

xa::PreparedBranch read_xid(std::span<const std::string> row) {
  std::size_t gtrid_size = 0;
  std::int64_t format = 0;
  if (row.size() != 4 || !read_number(row[0], format) || !read_number(row[1], gtrid_size) ||
      gtrid_size > row[3].size()) {
    throw xa::ResourceError("XA RECOVER returned a row that is not an XID");
  }
  const std::string_view data = row[3];
  std::string name = row[3];
  std::erase(name, kXidPadding);
  std::optional<xa::BranchId> id = xa::BranchId::parse(name);
  if (id && format == kFormatId && gtrid_size == kXidPartSize && data == xid_data(*id)) {
    return {std::move(name), std::move(id)};
  }
  return {fmt::format("{},{},{}", literal(data.substr(0, gtrid_size)),
                      literal(data.substr(gtrid_size)), format)};
}

}  // namespace tmd::mysql
