#include "journal/data_directory.hpp"

#include <cerrno>
#include <fstream>
#include <system_error>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "xa/log.hpp"

namespace tmd::journal {
namespace {

namespace fs = std::filesystem;

// Only names the owner in an error. The lock does not depend on it.
constexpr const char* kOwnerFile = "tmd.pid";

[[noreturn]] void fail(std::string_view action, const fs::path& directory) {
  const std::string cause = std::generic_category().message(errno);
  throw xa::LogError(
      fmt::format("could not {} directory \"{}\": {}", action, directory.string(), cause), "",
      "data_dir must be a directory on a local disk that tmd's user can write to.");
}

[[noreturn]] void fail_as_taken(const fs::path& directory) {
  pid_t owner = 0;
  std::ifstream(directory / kOwnerFile) >> owner;
  throw xa::LogError(
      fmt::format("data directory \"{}\" is in use by another tmd", directory.string()),
      owner > 0 ? fmt::format("Its process id is {}.", owner) : "",
      "Stop that daemon first, or give this one a data_dir of its own.");
}

}  // namespace

void sync_directory(const fs::path& directory) {
  if (::fsync(DataDirectory::Handle(directory).descriptor()) != 0) fail("sync", directory);
}

DataDirectory::Handle::Handle(const fs::path& directory)
    : descriptor_(::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  if (descriptor_ < 0) fail("open", directory);
}

DataDirectory::Handle::~Handle() { ::close(descriptor_); }

DataDirectory::DataDirectory(const fs::path& path) : path_(create(path)), handle_(path_) {
  if (::flock(handle_.descriptor(), LOCK_EX | LOCK_NB) != 0) {
    if (errno == EWOULDBLOCK) fail_as_taken(path_);
    fail("lock", path_);
  }
  ::unlink((path_ / kOwnerFile).c_str());  // it may be root's, from a restore
  std::ofstream(path_ / kOwnerFile) << ::getpid() << '\n';
}

void DataDirectory::sync() const {
  if (::fsync(handle_.descriptor()) != 0) fail("sync", path_);
}

fs::path DataDirectory::create(const fs::path& path) {
  fs::path reached;
  for (const fs::path& part : fs::absolute(path)) {
    if (part.empty()) continue;
    const fs::path parent = std::exchange(reached, reached / part);
    if (::access(reached.c_str(), F_OK) == 0) continue;
    if (::mkdir(reached.c_str(), S_IRWXU) != 0 && errno != EEXIST) fail("create", reached);
    sync_directory(parent);
  }
  return reached;
}

}  // namespace tmd::journal
