// An XID is taken for tmd's only if tmd could have made it. Any other becomes harmless SQL text.
// The input is a row of XA RECOVER, with commas between its four columns.
#include "adapters/mysql/xid.hpp"

#include <algorithm>
#include <cassert>
#include <vector>

#include "adapters/mysql/sql.hpp"

namespace {

std::vector<std::string> columns_of(std::string_view text) {
  std::vector<std::string> row;
  for (auto comma = text.find(','); row.size() < 3 && comma != text.npos; comma = text.find(',')) {
    row.emplace_back(text.substr(0, comma));
    text.remove_prefix(comma + 1);
  }
  row.emplace_back(text);
  return row;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const std::vector<std::string> row = columns_of({data, size});
  tmd::xa::PreparedBranch branch;
  try {
    branch = tmd::mysql::read_xid(row);
  } catch (const tmd::xa::ResourceError&) {
    return 0;
  }
  if (branch.id) {
    assert(std::stoll(row[0]) == tmd::mysql::kFormatId);
    assert(std::stoull(row[1]) == tmd::mysql::kXidPartSize);
    assert(row[3] == tmd::mysql::xid_data(*branch.id));
  } else {
    assert(std::ranges::count(branch.name, '\'') == 4);
    assert(
        std::ranges::all_of(branch.name, [](char c) { return c >= ' ' && c <= '~' && c != '\\'; }));
  }
  return 0;
}
