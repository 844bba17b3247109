#include "adapters/xopen/daemon/host.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <system_error>
#include <thread>
#include <utility>

#include "adapters/xopen/daemon/packets.hpp"
#include "transport/socket_wait.hpp"
#include "xa/problem.hpp"

namespace tmd::xopen {
namespace {

using Steady = std::chrono::steady_clock;

// A process that is stuck in the kernel outlasts even SIGKILL.
constexpr xa::Duration kTimeToDie{1000};

[[noreturn]] void fail(const std::string& what, int error) {
  throw xa::ResourceError(fmt::format("{}: {}", what, std::generic_category().message(error)));
}

std::string host_program() {
  std::error_code error;
  const std::filesystem::path self = std::filesystem::read_symlink("/proc/self/exe", error);
  if (error) fail("could not find tmd-switch", error.value());
  return self.parent_path() / "tmd-switch";
}

// Returns an errno, or 0. The child gets the socket, and no other descriptor.
int spawn(std::string program, int socket, pid_t& process) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, socket, kHostSocket);
  posix_spawn_file_actions_addclosefrom_np(&files, kHostSocket + 1);
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    posix_spawn_file_actions_addopen(&files, standard, "/dev/null", O_RDWR, 0);
  }
  const std::array<char*, 2> arguments{program.data(), nullptr};
  const int error =
      ::posix_spawn(&process, program.c_str(), &files, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

std::optional<int> await_exit(pid_t process, xa::Duration patience) {
  const Steady::time_point deadline = Steady::now() + patience;
  for (int attempts = 0;; ++attempts) {
    int status = 0;
    if (::waitpid(process, &status, WNOHANG) != 0) return status;
    if (Steady::now() >= deadline) return std::nullopt;
    std::this_thread::sleep_for(xa::backoff(attempts, xa::Duration{1}, xa::Duration{20}));
  }
}

}  // namespace

Host::Host(xa::Duration timeout) : timeout_(timeout) {
  const std::string program = host_program();
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail("could not make a socket for tmd-switch", errno);
  }
  const int error = spawn(program, ends[1], process_);
  ::close(ends[1]);
  if (error != 0) {
    ::close(ends[0]);
    fail(fmt::format("could not start \"{}\"", program), error);
  }
  socket_ = ends[0];
}

// The object is whole once the other constructor returns, so an error here still stops the process.
Host::Host(const xa::SwitchConfig& config) : Host(config.timeout) {
  const auto greeting = exchange<Greeting>(Opening{
      .library{config.library}, .symbol{config.symbol}, .open{config.open}, .close{config.close}});
  const std::string failure = greeting.failure.str();
  if (!failure.empty()) throw xa::ResourceError(xa::printable(failure));
  name_ = greeting.name.str();
}

Host::~Host() {
  if (socket_ >= 0) stop(timeout_);
}

int Host::call(Verb verb, const XID& xid, long flags) {
  return exchange<Return>(Call{verb, flags, xid}).code;
}

int Host::recover(std::span<XID, kPageSize> page, long flags) {
  const auto answer = exchange<Return>(Call{Verb::Recover, flags});
  std::ranges::copy(answer.page, page.begin());
  return answer.code;
}

template <class Answer, class Question>
Answer Host::exchange(const Question& question) {
  if (socket_ < 0) throw xa::ResourceError("the switch's process has ended");
  const bool sent = send_packet(socket_, question);
  if (sent && !transport::wait_for_socket(socket_, POLLIN, Steady::now() + timeout_)) {
    stop(xa::Duration::zero());
    throw xa::ResourceError(fmt::format("the switch did not answer in {} ms", timeout_.count()));
  }
  Answer answer;
  if (sent && receive_packet(socket_, answer)) return answer;
  throw xa::ResourceError("the switch's process " + stop(kTimeToDie));
}

std::string Host::stop(xa::Duration patience) {
  ::close(std::exchange(socket_, -1));
  std::optional<int> status = await_exit(process_, patience);
  if (!status) {
    ::kill(process_, SIGKILL);
    status = await_exit(process_, kTimeToDie);
  }
  if (!status) return "does not end";
  if (WIFSIGNALED(*status)) return fmt::format("died of signal {}", WTERMSIG(*status));
  return fmt::format("exited with status {}", WEXITSTATUS(*status));
}

}  // namespace tmd::xopen
