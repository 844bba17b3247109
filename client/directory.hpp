// client/directory.hpp: the addresses of a daemon or of a group's daemons, and which of them was
// last seen to lead. Usable from any thread, and takes no lock.
//
// It only saves time. Whichever daemon a client reaches, that daemon's answers are true.
#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "client/channel.hpp"
#include "xa/messages.hpp"

namespace tmd::client {

class Directory {
 public:
  // The addresses are separated by commas.
  Directory(std::string list, ClientOptions options);

  const std::string& list() const { return list_; }
  const ClientOptions& options() const { return options_; }
  bool has_several() const { return addresses_.size() > 1; }
  const std::string& address(std::size_t place) const { return addresses_[place]; }

  // All of them, the most promising first.
  std::vector<std::size_t> places() const;

  void welcomed(std::size_t place, const xa::Welcome& welcome);
  void unanswered(std::size_t place);

  // Whether a later incarnation of the same log has been seen.
  bool superseded(const xa::Welcome& welcome) const;

  // True for one caller in each interval, who is to look for a new leader on behalf of all.
  bool take_turn_to_look(xa::Duration interval);

 private:
  struct Leader {
    std::uint32_t log = 0;  // half of it, so that the whole needs no lock
    std::uint32_t incarnation = 0;
  };

  std::string list_;
  ClientOptions options_;
  std::vector<std::string> addresses_;
  std::atomic<std::size_t> first_ = 0;
  std::atomic<Leader> leader_;
  std::atomic<Deadline> next_look_;
};

}  // namespace tmd::client
