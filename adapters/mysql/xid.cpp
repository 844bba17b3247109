#include "adapters/mysql/xid.hpp"

#include <fmt/format.h>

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

}  // namespace

xa::PreparedBranch read_xid(std::span<const std::string> row) {
  std::size_t gtrid_size = 0;
  if (row.size() != 4 ||
      std::from_chars(row[1].data(), row[1].data() + row[1].size(), gtrid_size).ec != std::errc() ||
      gtrid_size > row[3].size()) {
    throw xa::ResourceError("XA RECOVER returned a row that is not an XID");
  }
  const std::string_view data = row[3];
  std::optional<xa::BranchId> id = xa::BranchId::parse(data);
  if (id && row[0] == std::to_string(kFormatId) && gtrid_size == data.find('.')) {
    return {row[3], std::move(id)};
  }
  return {fmt::format("{},{},{}", literal(data.substr(0, gtrid_size)),
                      literal(data.substr(gtrid_size)), row[0])};
}

}  // namespace tmd::mysql
