// tests/database/crash/shim/stalled_sync.cpp: under LD_PRELOAD, holds up the daemon's log.
//
// A sync waits for as long as it can create the file $TMD_STALL_FLAG. So a test stalls the log by
// making that file's folder, sees the file appear, and ends the stall by moving the folder away.
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

extern "C" int fdatasync(int fildes) {
  static const auto original = reinterpret_cast<int (*)(int)>(::dlsym(RTLD_NEXT, "fdatasync"));
  static const char* const flag = std::getenv("TMD_STALL_FLAG");
  for (int file = 0; flag && (file = ::creat(flag, S_IWUSR)) >= 0; ::usleep(2000)) ::close(file);
  return original(fildes);
}
