#include "adapters/xopen/manager.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include <array>
#include <cstring>
#include <utility>

#include "adapters/xopen/xid.hpp"
#include "xa/problem.hpp"

namespace tmd::xopen {
namespace {

constexpr std::size_t kMaxListed = 1'000'000;

// Some switches write into their string, and may count on a buffer of the full size.
int with_info(int (*entry)(char*, int, long), const std::string& text, int rmid) {
  std::array<char, MAXINFOSIZE> info{};
  text.copy(info.data(), info.size() - 1);
  return entry(info.data(), rmid, TMNOFLAGS);
}

// A function or a pointer would be read as a table of wild addresses.
bool can_hold_a_switch(void* address) {
  Dl_info info{};
  void* entry = nullptr;
  if (::dladdr1(address, &info, &entry, RTLD_DL_SYMENT) == 0 || !entry) return false;
  const auto& symbol = *static_cast<const ElfW(Sym)*>(entry);
  return ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_size >= sizeof(xa_switch_t);
}

bool complete(const xa_switch_t& table) {
  return table.xa_open_entry && table.xa_close_entry && table.xa_start_entry &&
         table.xa_end_entry && table.xa_rollback_entry && table.xa_prepare_entry &&
         table.xa_commit_entry && table.xa_recover_entry && table.xa_forget_entry;
}

}  // namespace

// A short page ends the scan, so TMENDRSCAN is never needed.
std::map<std::string, XID> Manager::scan() {
  std::map<std::string, XID> listed;
  for (long flags = TMSTARTRSCAN;; flags = TMNOFLAGS) {
    std::array<XID, kPageSize> page{};
    const int count = recover(page, flags);
    if (count < 0) throw xa::ResourceError(describe(Verb::Recover, count));
    if (count > std::ssize(page)) throw xa::ResourceError("xa_recover overran its page");
    const std::size_t known = listed.size();
    for (const XID& xid : std::span(page).first(count)) listed.emplace(read_xid(xid).name, xid);
    if (count < std::ssize(page)) return listed;
    if (listed.size() == known || listed.size() > kMaxListed) {
      throw xa::ResourceError("xa_recover does not come to the end of its list");
    }
  }
}

// Lazily, because a library may also hold a switch that needs ax_reg().
const xa_switch_t& load_switch(const std::string& library, const std::string& symbol) {
  if (library.empty()) throw xa::Problem("no library is named");
  void* handle = ::dlopen(library.c_str(), RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
  if (!handle) throw xa::Problem(fmt::format("could not load the library: {}", ::dlerror()));
  void* address = ::dlsym(handle, symbol.c_str());
  if (!address) throw xa::Problem(fmt::format("\"{}\" has no symbol \"{}\"", library, symbol));
  if (!can_hold_a_switch(address)) {
    throw xa::Problem(fmt::format("\"{}\" in \"{}\" is not an xa_switch_t", symbol, library));
  }
  return *static_cast<const xa_switch_t*>(address);
}

void check_info(const std::string& text) {
  if (text.size() < MAXINFOSIZE && text.find('\0') == std::string::npos) return;
  throw xa::Problem(
      fmt::format("an open or close string has at most {} bytes, and no NUL", MAXINFOSIZE - 1));
}

LocalManager::LocalManager(const xa_switch_t& table, std::string open, std::string close, int rmid)
    : table_(table), open_(std::move(open)), close_(std::move(close)), rmid_(rmid) {
  check_info(open_);
  check_info(close_);
  if (!complete(table)) throw xa::Problem(fmt::format("the switch \"{}\" lacks a call", name()));
  if ((table.flags & TMREGISTER) != 0) {
    throw xa::Problem(fmt::format(
        "the switch \"{}\" registers dynamically, so name the vendor's static one", name()));
  }
}

std::string LocalManager::name() const {
  return xa::printable({table_.name, ::strnlen(table_.name, RMNAMESZ)});
}

int LocalManager::open() const { return with_info(table_.xa_open_entry, open_, rmid_); }

void LocalManager::close() const { with_info(table_.xa_close_entry, close_, rmid_); }

int LocalManager::call(Verb verb, const XID& xid, long flags) {
  XID copy = xid;
  switch (verb) {
    case Verb::Start: return table_.xa_start_entry(&copy, rmid_, flags);
    case Verb::End: return table_.xa_end_entry(&copy, rmid_, flags);
    case Verb::Prepare: return table_.xa_prepare_entry(&copy, rmid_, flags);
    case Verb::Commit: return table_.xa_commit_entry(&copy, rmid_, flags);
    case Verb::Rollback: return table_.xa_rollback_entry(&copy, rmid_, flags);
    case Verb::Forget: return table_.xa_forget_entry(&copy, rmid_, flags);
    default: return XAER_INVAL;
  }
}

int LocalManager::recover(std::span<XID, kPageSize> page, long flags) {
  return table_.xa_recover_entry(page.data(), std::ssize(page), rmid_, flags);
}

}  // namespace tmd::xopen
