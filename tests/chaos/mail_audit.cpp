#include "tests/chaos/mail_audit.hpp"

#include <fmt/format.h>

#include <map>
#include <utility>

namespace tmd::test {

Findings audit_mail(const std::string& route, const std::vector<Letter>& published,
                    const std::vector<Letter>& effects) {
  Findings findings;
  const auto find = [&](const Letter& letter, const char* what) {
    findings.push_back(fmt::format("{}: \"{}\" {} {}", route, letter.key, letter.number, what));
  };
  if (published.empty()) findings.push_back(route + ": nothing was published");

  std::map<Letter, int> counts;
  for (const Letter& letter : published) counts[letter] = 0;
  std::map<std::string, std::int64_t> last;
  for (const Letter& letter : effects) {
    if (!counts.contains(letter)) {
      find(letter, "took effect, and was never committed");
    } else if (++counts[letter] > 1) {
      find(letter, "took effect again");
    } else if (!letter.key.empty() &&
               std::exchange(last[letter.key], letter.number) > letter.number) {
      find(letter, "was overtaken");
    }
  }
  for (const auto& [letter, count] : counts) {
    if (count == 0) find(letter, "is lost");
  }
  return findings;
}

}  // namespace tmd::test
