// tests/disk_faults: with LD_PRELOAD, makes the calls with which SQLite writes and syncs fail.
//
// A fault lasts while a file of its name is in the folder $DISK_FAULTS:
//
//   full       writes fail with ENOSPC
//   bad-sync   syncs fail with EIO, though the data stays readable
//   slow-sync  syncs wait, and create the file "waiting" when they do
#include <dlfcn.h>
#include <sys/types.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <thread>

namespace {

std::filesystem::path flag(const char* name) {
  const char* folder = std::getenv("DISK_FAULTS");
  if (!folder) std::abort();
  return std::filesystem::path(folder) / name;
}

template <class Result, class... Arguments>
Result unless(const char* fault, int error, const char* call, Arguments... arguments) {
  if (exists(flag(fault))) {
    errno = error;
    return -1;
  }
  return reinterpret_cast<Result (*)(Arguments...)>(::dlsym(RTLD_NEXT, call))(arguments...);
}

int sync_with(const char* call, int file) {
  while (exists(flag("slow-sync"))) {
    std::ofstream(flag("waiting")).close();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return unless<int>("bad-sync", EIO, call, file);
}

}  // namespace

extern "C" {

ssize_t pwrite64(int fd, const void* buf, size_t n, off64_t offset) {
  return unless<ssize_t>("full", ENOSPC, "pwrite64", fd, buf, n, offset);
}

int fsync(int fd) { return sync_with("fsync", fd); }
int fdatasync(int fildes) { return sync_with("fdatasync", fildes); }
}
