// bench/shim/slow_sync.cpp: under LD_PRELOAD, adds 1 ms to each sync, like a cloud's network disk.
#include <dlfcn.h>

#include <cerrno>
#include <cstddef>
#include <ctime>

namespace {

template <class... Arguments>
int slowly(void* original, Arguments... arguments) {
  timespec left{.tv_sec = 0, .tv_nsec = 1'000'000};
  while (::nanosleep(&left, &left) != 0 && errno == EINTR) {
  }
  return reinterpret_cast<int (*)(Arguments...)>(original)(arguments...);
}

}  // namespace

extern "C" int fsync(int fd) {
  static void* const original = ::dlsym(RTLD_NEXT, "fsync");
  return slowly(original, fd);
}

extern "C" int fdatasync(int fd) {
  static void* const original = ::dlsym(RTLD_NEXT, "fdatasync");
  return slowly(original, fd);
}

extern "C" int msync(void* address, std::size_t length, int flags) {
  static void* const original = ::dlsym(RTLD_NEXT, "msync");
  return slowly(original, address, length, flags);
}
