// tests/support/files.cpp: descriptors, temporary folders and whole files.
#include "tests/support/files.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <system_error>

namespace tmd::test {

int checked(int result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

Descriptor::~Descriptor() {
  if (fd_ >= 0) ::close(fd_);
}

TempDir::TempDir() {
  std::string name = std::filesystem::temp_directory_path() / "tmd-test-XXXXXX";
  checked(::mkdtemp(name.data()) ? 0 : -1, "mkdtemp");
  path_ = name;
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string read_file(const std::filesystem::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("could not read " + path.string());
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

void write_file(const std::filesystem::path& path, std::string_view content) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << content).flush()) throw std::runtime_error("could not write " + path.string());
}

std::filesystem::path source_dir() { return TMD_SOURCE_DIR; }
std::filesystem::path build_dir() { return TMD_BUILD_DIR; }

std::filesystem::path built_program(std::string_view name) { return build_dir() / "bin" / name; }

}  // namespace tmd::test
