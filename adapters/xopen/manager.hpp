// adapters/xopen/manager.hpp: a resource manager, as the calls of its switch.
#pragma once

#include <map>
#include <span>
#include <string>

#include "adapters/xopen/codes.hpp"

namespace tmd::xopen {

inline constexpr std::size_t kPageSize = 64;  // of one xa_recover()

class Manager {
 public:
  virtual ~Manager() = default;

  // Any call that takes one XID.
  virtual int call(Verb verb, const XID& xid, long flags) = 0;

  virtual int recover(std::span<XID, kPageSize> page, long flags) = 0;

  // All that is prepared or heuristically ended, by the names that read_xid() gives. Throws
  // xa::ResourceError rather than give a part.
  std::map<std::string, XID> scan();
};

// The library stays loaded. Throws xa::Problem.
const xa_switch_t& load_switch(const std::string& library, const std::string& symbol);

// A switch in this process.
class LocalManager : public Manager {
 public:
  // Throws xa::Problem if tmd cannot work with the switch or the strings.
  LocalManager(const xa_switch_t& table, std::string open, std::string close, int rmid);

  std::string name() const;
  int rmid() const { return rmid_; }

  int open() const;
  void close() const;
  int call(Verb verb, const XID& xid, long flags) override;
  int recover(std::span<XID, kPageSize> page, long flags) override;

 private:
  const xa_switch_t& table_;
  std::string open_;
  std::string close_;
  int rmid_;
};

// Throws xa::Problem, without showing the text, if it cannot be an open or close string.
void check_info(const std::string& text);

}  // namespace tmd::xopen
