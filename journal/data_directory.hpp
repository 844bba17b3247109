// journal/data_directory.hpp: sole ownership of the daemon's data directory.
//
// The lock is on the directory itself, so no deleted file lifts it and a crash leaves none behind.
#pragma once

#include <filesystem>

namespace tmd::journal {

// Makes the names of its files durable. Throws xa::LogError.
void sync_directory(const std::filesystem::path& directory);

class DataDirectory {
 public:
  // Creates it, durably and for its owner alone, if it is missing. Throws xa::LogError.
  explicit DataDirectory(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }

  // Makes the names of its files durable.
  void sync() const;

 private:
  friend void sync_directory(const std::filesystem::path& directory);

  class Handle {
   public:
    explicit Handle(const std::filesystem::path& directory);
    Handle(const Handle&) = delete;
    Handle& operator=(const Handle&) = delete;
    ~Handle();

    int descriptor() const { return descriptor_; }

   private:
    int descriptor_;
  };

  static std::filesystem::path create(const std::filesystem::path& path);

  std::filesystem::path path_;
  Handle handle_;
};

}  // namespace tmd::journal
