#include "tmd/accounts.hpp"

#include <fmt/format.h>
#include <grp.h>
#include <pwd.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <map>
#include <optional>
#include <system_error>

#include "xa/problem.hpp"

namespace tmd::daemon {
namespace {

// One field of an entry. The database drivers look up users too, on other threads.
template <class Value, class Entry, class Key, class Field>
std::optional<Value> look_up(int (*find)(Key, Entry*, char*, std::size_t, Entry**), Key key,
                             Field Entry::*field) {
  Entry entry{};
  Entry* found = nullptr;
  std::vector<char> room(1024);
  while (find(key, &entry, room.data(), room.size(), &found) == ERANGE) {
    room.resize(2 * room.size());
  }
  return found ? std::optional<Value>(entry.*field) : std::nullopt;
}

template <class Entry>
id_t id_of(std::string_view kind, const std::string& name,
           int (*find)(const char*, Entry*, char*, std::size_t, Entry**), id_t Entry::*field) {
  id_t number = 0;
  const char* end = name.data() + name.size();
  const auto [stop, error] = std::from_chars(name.data(), end, number);
  if (error == std::errc() && stop == end) return number;
  if (const std::optional<id_t> id = look_up<id_t>(find, name.c_str(), field)) return *id;
  throw xa::Problem(fmt::format("there is no {} \"{}\"", kind, name));
}

}  // namespace

PeerCredentials PeerCredentials::of(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
    throw std::system_error(errno, std::generic_category());
  }
  size = 0;
  ::getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, nullptr, &size);  // tells the size
  std::vector<gid_t> groups(size / sizeof(gid_t));
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size) != 0) groups.clear();
  groups.push_back(peer.gid);
  return {peer.pid, peer.uid, std::move(groups)};
}

// A directory service that hangs would stop the event loop, so each user is looked up once.
std::string PeerCredentials::str() const {
  thread_local std::map<uid_t, std::string> names;
  const auto [entry, fresh] = names.try_emplace(user);
  if (fresh) {
    entry->second = look_up<std::string>(::getpwuid_r, user, &passwd::pw_name).value_or("unnamed");
  }
  return fmt::format("{} (uid {}, pid {})", entry->second, user, process);
}

void Accounts::add(const std::string& name) {
  if (name.starts_with('@')) {
    groups_.insert(id_of("group", name.substr(1), ::getgrnam_r, &group::gr_gid));
  } else {
    users_.insert(id_of("user", name, ::getpwnam_r, &passwd::pw_uid));
  }
}

bool Accounts::include(const PeerCredentials& peer) const {
  return users_.contains(peer.user) ||
         std::ranges::any_of(peer.groups, [this](gid_t group) { return groups_.contains(group); });
}

}  // namespace tmd::daemon
