// tests/support/process.cpp: child processes, with Linux's /proc to find their descendants.
#include "tests/support/process.hpp"

#include <fcntl.h>
#include <stdio_ext.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <future>
#include <sstream>
#include <stdexcept>

namespace tmd::test {
namespace {

namespace fs = std::filesystem;

struct Stat {
  char state = 'X';  // dead, also if there is no such process
  pid_t parent = 0;

  bool dead() const { return state == 'X' || state == 'Z'; }
  bool stopped() const { return state == 'T'; }
};

Stat stat_of(pid_t id) {
  std::string line;
  std::getline(std::ifstream("/proc/" + std::to_string(id) + "/stat"), line);
  Stat stat;
  // The fields follow the program's name, which may hold any character.
  std::istringstream(line.substr(line.rfind(')') + 1)) >> stat.state >> stat.parent;
  return stat;
}

std::vector<pid_t> children_of(pid_t parent) {
  std::vector<pid_t> children;
  for (const auto& entry : fs::directory_iterator("/proc")) {
    const std::string name = entry.path().filename();
    if (!std::isdigit(name.front())) continue;
    if (const pid_t id = std::stoi(name); stat_of(id).parent == parent) children.push_back(id);
  }
  return children;
}

fs::path path_of(const Descriptor& file) { return "/proc/self/fd/" + std::to_string(file.get()); }

Descriptor memory_file(std::string_view content = {}) {
  Descriptor file(checked(::memfd_create("stream", MFD_CLOEXEC), "memfd_create"));
  write_file(path_of(file), content);
  checked(::fcntl(file.get(), F_SETFL, O_APPEND), "fcntl");
  return file;
}

void execute(const Command& command) {
  std::vector<std::string> words = {"env"};
  for (const auto& [name, value] : command.environment) {
    words.push_back(name);
    words.back().append("=").append(value);
  }
  words.insert(words.end(), command.arguments.begin(), command.arguments.end());
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  checked(::execvp(pointers.front(), pointers.data()), "execvp");
}

[[noreturn]] void be_child(pid_t parent, const std::function<void()>& body) {
  int status = 0;
  try {
    checked(::prctl(PR_SET_PDEATHSIG, SIGKILL), "prctl");
    if (::getppid() != parent) kill_self();
    ::closefrom(STDERR_FILENO + 1);
    ::__fpurge(stdout);  // what is buffered there is the parent's to print
    body();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    status = 1;
  }
  std::fflush(stdout);
  ::_exit(status);
}

}  // namespace

Process::Process(const Command& command) : Process([&] { execute(command); }, command.input) {}

Process::Process(const std::function<void()>& body, const std::string& input)
    : out_(memory_file()), err_(memory_file()) {
  const Descriptor in = memory_file(input);
  std::promise<void> forked;
  const std::future<void> started = forked.get_future();
  parent_ = std::thread([&, parent = ::getpid(), forked = std::move(forked)]() mutable {
    id_ = checked(::fork(), "fork");
    if (id_ == 0) {
      ::dup2(in.get(), STDIN_FILENO);
      ::dup2(out_.get(), STDOUT_FILENO);
      ::dup2(err_.get(), STDERR_FILENO);
      be_child(parent, body);
    }
    forked.set_value();
    reap();
  });
  started.wait();
}

Process::~Process() {
  kill();
  parent_.join();
}

void Process::reap() {
  siginfo_t exit{};
  TEMP_FAILURE_RETRY(::waitid(P_PID, id_, &exit, WEXITED | WNOWAIT));
  const std::lock_guard lock(mutex_);
  ::waitpid(id_, nullptr, 0);
  status_ = exit.si_code == CLD_EXITED ? exit.si_status : kSignalled + exit.si_status;
}

bool Process::running() const {
  const std::lock_guard lock(mutex_);
  return !status_;
}

bool Process::paused() const {
  const std::lock_guard lock(mutex_);
  return !status_ && stat_of(id_).stopped();
}

void Process::signal(int number) {
  const std::lock_guard lock(mutex_);
  if (!status_) ::kill(id_, number);
}

// Stops parents first: a stopped process neither forks nor reaps, so its children's ids stay
// theirs. For the same reason, the list has children first.
std::vector<pid_t> Process::pause_tree() const {
  std::vector<pid_t> tree;
  if (!status_) tree.push_back(id_);
  for (std::size_t next = 0; next < tree.size(); ++next) {
    const pid_t id = tree[next];
    ::kill(id, SIGSTOP);
    const auto halted = [id] {
      const Stat stat = stat_of(id);
      return stat.stopped() || stat.dead();
    };
    if (!eventually(halted)) continue;
    for (const pid_t child : children_of(id)) tree.push_back(child);
  }
  std::reverse(tree.begin(), tree.end());
  return tree;
}

void Process::pause() {
  const std::lock_guard lock(mutex_);
  pause_tree();
}

void Process::resume() {
  const std::lock_guard lock(mutex_);
  for (const pid_t id : pause_tree()) ::kill(id, SIGCONT);
}

void Process::kill() {
  {
    const std::lock_guard lock(mutex_);
    const std::vector<pid_t> tree = pause_tree();
    for (const pid_t id : tree) ::kill(id, SIGKILL);
    for (const pid_t id : tree) std::ignore = eventually([id] { return stat_of(id).dead(); });
  }
  wait();
}

int Process::wait(std::chrono::milliseconds patience) const {
  if (!eventually([this] { return !running(); }, patience)) {
    throw std::runtime_error("a child process did not end; it wrote:\n" + out() + err());
  }
  return *status_;
}

std::string Process::out() const { return read_file(path_of(out_)); }
std::string Process::err() const { return read_file(path_of(err_)); }

Finished run(const Command& command, std::chrono::milliseconds patience) {
  const Process process(command);
  return {.status = process.wait(patience), .out = process.out(), .err = process.err()};
}

std::string must_run(const Command& command, std::chrono::milliseconds patience) {
  const Finished finished = run(command, patience);
  if (finished.status != 0) {
    throw std::runtime_error(command.arguments.front() + " exited with " +
                             std::to_string(finished.status) + ":\n" + finished.out + finished.err);
  }
  return finished.out;
}

double megabytes(pid_t process, const std::string& field) {
  std::ifstream status("/proc/" + std::to_string(process) + "/status");
  for (std::string word; status >> word && word != field;) {
  }
  double kilobytes = 0;
  status >> kilobytes;
  return kilobytes / 1024;
}

void kill_self() { std::raise(SIGKILL); }
void pause_self() { std::raise(SIGSTOP); }

}  // namespace tmd::test
