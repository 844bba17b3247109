// A name that parses has exactly one spelling, and needs no escaping in SQL.
#include "xa/ids.hpp"

#include <algorithm>
#include <cassert>
#include <cctype>

namespace {

template <class Id>
void read_name(std::string_view text) {
  const std::optional<Id> id = Id::parse(text);
  if (!id) return;
  assert(id->str() == text);
  assert(std::ranges::all_of(
      text, [](unsigned char c) { return std::isalnum(c) || c == '-' || c == '.' || c == '_'; }));
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  read_name<tmd::xa::TxId>({data, size});
  read_name<tmd::xa::BranchId>({data, size});
  return 0;
}
