#include "tests/database/service/manager.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "transport/address.hpp"

namespace tmd::test {
namespace {

constexpr int kFirstPassedSocket = 3;

// A message that carries one descriptor. A forked Process inherits none.
struct Parcel {
  explicit Parcel(int descriptor = -1) {
    *CMSG_FIRSTHDR(&message) = {CMSG_LEN(sizeof descriptor), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), &descriptor, sizeof descriptor);
  }

  int descriptor() const {
    int number = -1;
    std::memcpy(&number, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof number);
    return number;
  }

  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{nullptr, 0, &data, 1, control.data(), control.size(), 0};
};

int receive_descriptor(const std::filesystem::path& from) {
  Parcel parcel;
  checked(static_cast<int>(::recvmsg(connect_to(from).get(), &parcel.message, 0)), "recvmsg");
  return parcel.descriptor();
}

}  // namespace

Manager::Manager()
    : notifications_(checked(::socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0), "socket")),
      handover_(listen_on(folder_ / "handover")) {
  const auto address = transport::Address::of_path(folder_ / "notify");
  checked(::bind(notifications_.get(), address.data(), address.size()), "bind");
}

Environment Manager::environment() const { return {{"NOTIFY_SOCKET", folder_ / "notify"}}; }

const std::string& Manager::news() {
  for (std::string more; !(more = receive_some(notifications_)).empty();) news_ += more + '\n';
  return news_;
}

int Manager::count(const std::string& assignment) {
  int found = 0;
  for (auto at = news().find(assignment); at != std::string::npos; ++found) {
    at = news_.find(assignment, at + 1);
  }
  return found;
}

std::unique_ptr<Process> Manager::activate(const std::filesystem::path& config,
                                           const Descriptor& socket) {
  auto process = std::make_unique<Process>([&] {
    checked(::dup2(receive_descriptor(folder_ / "handover"), kFirstPassedSocket), "dup2");
    const std::string pid = "LISTEN_PID=" + std::to_string(::getpid());
    const std::string notify = "NOTIFY_SOCKET=" + (folder_ / "notify").string();
    checked(::execlp("env", "env", pid.c_str(), "LISTEN_FDS=1", notify.c_str(),
                     built_program("tmd").c_str(), "--config", config.c_str(), nullptr),
            "execlp");
  });
  const Descriptor child(checked(::accept(handover_.get(), nullptr, nullptr), "accept"));
  const Parcel parcel(socket.get());
  checked(static_cast<int>(::sendmsg(child.get(), &parcel.message, MSG_NOSIGNAL)), "sendmsg");
  return process;
}

}  // namespace tmd::test
