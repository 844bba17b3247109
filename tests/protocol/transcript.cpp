#include "tests/protocol/transcript.hpp"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <sstream>

#include "tests/support/files.hpp"

namespace tmd::test {

std::vector<std::string> transcripts_in(const std::string& folder) {
  std::vector<std::string> files;
  for (const auto& entry :
       std::filesystem::directory_iterator(source_dir() / "tests/protocol" / folder)) {
    files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

std::string transcript_name(const testing::TestParamInfo<std::string>& info) {
  return std::filesystem::path(info.param).stem();
}

void check_transcript(const std::filesystem::path& file, const Machine& machine) {
  const std::string expected = read_file(file);
  std::istringstream lines(expected);
  std::string actual;
  std::string output;
  for (std::string line; std::getline(lines, line);) {
    actual += line + '\n';
    if (line == "----") {
      actual += output.empty() ? "(nothing)\n" : std::exchange(output, "");
      while (std::getline(lines, line) && !line.empty()) {
      }
      if (lines) actual += '\n';
    } else if (!line.empty() && line.front() != '#') {
      std::istringstream words(line);
      output += machine({std::istream_iterator<std::string>(words), {}});
    }
  }
  ASSERT_EQ(output, "") << "the last input has no divider";
  if (std::getenv("TMD_REWRITE")) write_file(file, actual);
  EXPECT_EQ(expected, actual);
}

const std::vector<xa::ResourceInfo>& story_resources() {
  static const std::vector<xa::ResourceInfo> resources{
      {"orders", Dialect::PostgreSQL, "public"},
      {"stock", Dialect::MySQL, "stock"},
      {"legacy", Dialect::MySQL, ""},
      {"queue", Dialect::XOpen, ""},
      {"core", Dialect::PostgreSQL, "public", false}};
  return resources;
}

Outcome outcome_named(std::string word) {
  std::ranges::replace(word, '-', ' ');
  for (const Outcome outcome : {Outcome::Unknown, Outcome::InProgress, Outcome::Committed,
                                Outcome::RolledBack, Outcome::Mixed}) {
    if (to_string(outcome) == word) return outcome;
  }
  throw std::invalid_argument("no outcome is called " + word);
}

}  // namespace tmd::test
