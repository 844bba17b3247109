#include "tests/unit/faulty_disk.hpp"

#include <cerrno>

#include <sys/stat.h>

#include "tests/support/files.hpp"

namespace tmd::test {
namespace {

FaultyDisk* disk = nullptr;

ino_t inode_of(const char* path) {
  struct stat status {};
  return ::stat(path, &status) == 0 ? status.st_ino : 0;
}

int fail(int system_error, int result) {
  errno = system_error;
  return result;
}

}  // namespace

// SQLite's own files, with four of their methods replaced. Those four are the same for all files.
struct FaultyDisk::Hooks {
  static File& file_of(sqlite3_file* handle) { return disk->files_[disk->handles_.at(handle)]; }

  static int open(sqlite3_vfs*, const char* path, sqlite3_file* handle, int flags, int* granted) {
    const bool is_new = path != nullptr && inode_of(path) == 0;
    const int result = disk->real_->xOpen(disk->real_, path, handle, flags, granted);
    if (result != SQLITE_OK || path == nullptr) return result;
    if (is_new) disk->files_[inode_of(path)] = {};  // inodes are reused
    disk->handles_[handle] = inode_of(path);
    disk->real_methods_ = handle->pMethods;
    sqlite3_io_methods& hooked = disk->hooked_methods_[handle->pMethods] = *handle->pMethods;
    hooked.xRead = read;
    hooked.xWrite = write;
    hooked.xTruncate = truncate;
    hooked.xSync = sync;
    handle->pMethods = &hooked;
    return SQLITE_OK;
  }

  static int remove(sqlite3_vfs*, const char* path, int sync_directory) {
    if (disk->frozen_) return SQLITE_IOERR;
    return disk->real_->xDelete(disk->real_, path, sync_directory);
  }

  static int read(sqlite3_file* handle, void* data, int size, sqlite3_int64 offset) {
    ++disk->reads_;
    return disk->real_methods_->xRead(handle, data, size, offset);
  }

  static int write(sqlite3_file* handle, const void* data, int size, sqlite3_int64 offset) {
    if (disk->strikes(Fault::Full)) return fail(ENOSPC, SQLITE_FULL);
    if (disk->strikes(Fault::Write)) return fail(EIO, SQLITE_IOERR_WRITE);
    file_of(handle).unsynced.push_back(
        {static_cast<std::size_t>(offset), std::string(static_cast<const char*>(data), size)});
    return disk->real_methods_->xWrite(handle, data, size, offset);
  }

  static int truncate(sqlite3_file* handle, sqlite3_int64 size) {
    if (disk->frozen_) return SQLITE_IOERR;
    file_of(handle).unsynced.push_back({static_cast<std::size_t>(size)});
    return disk->real_methods_->xTruncate(handle, size);
  }

  static int sync(sqlite3_file* handle, int) {
    if (disk->frozen_) return SQLITE_IOERR;
    ++disk->syncs_;
    File& file = file_of(handle);
    const std::vector<Change> changes = std::exchange(file.unsynced, {});
    if (disk->strikes(Fault::Sync)) return fail(EIO, SQLITE_IOERR_FSYNC);
    for (const Change& change : changes) change.apply(file.durable);
    return SQLITE_OK;
  }
};

void FaultyDisk::Change::apply(std::string& content) const {
  content.resize(bytes ? std::max(content.size(), offset + bytes->size()) : offset);
  if (bytes) content.replace(offset, bytes->size(), *bytes);
}

FaultyDisk::FaultyDisk() {
  disk = this;
  vfs_.zName = "faulty";
  vfs_.xOpen = Hooks::open;
  vfs_.xDelete = Hooks::remove;
  sqlite3_vfs_register(&vfs_, 1);
}

FaultyDisk::~FaultyDisk() {
  sqlite3_vfs_unregister(&vfs_);
  sqlite3_vfs_register(real_, 1);
  disk = nullptr;
}

void FaultyDisk::copy_after_power_loss(const std::filesystem::path& from,
                                       const std::filesystem::path& to, std::mt19937* luck) const {
  for (const std::filesystem::path& path : std::filesystem::directory_iterator(from)) {
    const auto file = files_.find(inode_of(path.c_str()));
    if (file == files_.end() || path.string().ends_with("-shm")) continue;
    std::string content = file->second.durable;
    for (const Change& change : file->second.unsynced) {
      if (luck != nullptr && (*luck)() % 4 != 0) change.apply(content);
    }
    write_file(to / path.filename(), content);
  }
}

}  // namespace tmd::test
