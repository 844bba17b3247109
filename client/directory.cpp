#include "client/directory.hpp"

#include <algorithm>
#include <numeric>

namespace tmd::client {
namespace {

// A lone address is kept as it is, since a path may end in a space.
std::vector<std::string> addresses_in(const std::string& list) {
  constexpr const char* kBlank = " \t\r\n";
  if (list.find(',') == std::string::npos) return {list};
  std::vector<std::string> addresses;
  for (std::size_t start = 0, end = 0; end != std::string::npos; start = end + 1) {
    end = list.find(',', start);
    std::string address = list.substr(start, end - start);
    address.erase(address.find_last_not_of(kBlank) + 1);
    address.erase(0, address.find_first_not_of(kBlank));
    if (!address.empty()) addresses.push_back(std::move(address));
  }
  return addresses.empty() ? std::vector{list} : addresses;
}

}  // namespace

Directory::Directory(std::string list, ClientOptions options)
    : list_(std::move(list)), options_(std::move(options)), addresses_(addresses_in(list_)) {}

std::vector<std::size_t> Directory::places() const {
  std::vector<std::size_t> places(addresses_.size());
  std::iota(places.begin(), places.end(), 0);
  std::rotate(places.begin(), places.begin() + static_cast<std::ptrdiff_t>(first_), places.end());
  return places;
}

void Directory::welcomed(std::size_t place, const xa::Welcome& welcome) {
  first_ = place;
  leader_ = {static_cast<std::uint32_t>(welcome.log), welcome.incarnation};
}

void Directory::unanswered(std::size_t place) {
  first_.compare_exchange_strong(place, (place + 1) % addresses_.size());
}

bool Directory::superseded(const xa::Welcome& welcome) const {
  const Leader leader = leader_;
  return leader.log == static_cast<std::uint32_t>(welcome.log) &&
         leader.incarnation > welcome.incarnation;
}

bool Directory::take_turn_to_look(xa::Duration interval) {
  const Deadline now = Deadline::clock::now();
  Deadline due = next_look_;
  return now >= due && next_look_.compare_exchange_strong(due, now + interval);
}

}  // namespace tmd::client
