// tests/support/files.hpp: descriptors, temporary folders and whole files.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

namespace tmd::test {

// Passes on the result of a system call, or throws std::system_error if it is negative.
int checked(int result, const char* call);

class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_;
};

// A private folder under $TMPDIR, removed with all that it holds.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(std::string_view name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

// Both throw if they cannot.
std::string read_file(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, std::string_view content);

std::filesystem::path source_dir();
std::filesystem::path build_dir();

// A program of this build, such as "tmctl".
std::filesystem::path built_program(std::string_view name);

}  // namespace tmd::test
