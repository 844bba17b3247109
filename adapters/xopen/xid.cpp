#include "adapters/xopen/xid.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cassert>

namespace tmd::xopen {
namespace {

std::string hex(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return text;
}

bool well_formed(const XID& xid) {
  return xid.gtrid_length > 0 && xid.gtrid_length <= MAXGTRIDSIZE && xid.bqual_length >= 0 &&
         xid.bqual_length <= MAXBQUALSIZE;
}

}  // namespace

XID make_xid(std::string_view transaction, std::string_view qualifier) {
  assert(transaction.size() <= MAXGTRIDSIZE && qualifier.size() <= MAXBQUALSIZE);
  XID xid{kFormatId, std::ssize(transaction), std::ssize(qualifier), {}};
  std::ranges::copy(qualifier, std::ranges::copy(transaction, xid.data).out);
  return xid;
}

XID xid_of(const xa::BranchId& branch) { return make_xid(branch.tx.str(), branch.qualifier()); }

xa::PreparedBranch read_xid(const XID& xid) {
  std::string_view data(xid.data, XIDDATASIZE);

  // Berkeley DB's crash recovery keeps only the data. To miss our own branch for that would be to
  // drop its decision while it is still prepared.
  if (!well_formed(xid)) {
    data = data.substr(0, data.find_last_not_of('\0') + 1);
    if (const auto id = xa::BranchId::parse(data)) return {id->str(), id};
    return {fmt::format("{}:{}", xid.formatID, hex(data))};
  }

  data = data.substr(0, xid.gtrid_length + xid.bqual_length);
  const std::string_view gtrid = data.substr(0, xid.gtrid_length);
  const auto id = xid.formatID == kFormatId ? xa::BranchId::parse(data) : std::nullopt;
  if (id && id->tx.str() == gtrid) return {id->str(), id};
  return {fmt::format("{}:{}:{}", xid.formatID, hex(gtrid), hex(data.substr(gtrid.size())))};
}

}  // namespace tmd::xopen
