// xa/problem.hpp: the one shape of an error meant for people.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace tmd::xa {

// what() says what happened, in one line. Facts go in the detail and advice in the hint.
class Problem : public std::runtime_error {
 public:
  explicit Problem(const std::string& summary, std::string detail = {}, std::string hint = {})
      : std::runtime_error(summary), detail_(std::move(detail)), hint_(std::move(hint)) {}

  const std::string& detail() const { return detail_; }
  const std::string& hint() const { return hint_; }

 private:
  std::string detail_;
  std::string hint_;
};

// "ERROR:  ...\nDETAIL: ...\nHINT:   ...\n", without the empty parts, safe for a terminal.
std::string render(const Problem& problem);

// Spells out control characters, so that foreign text cannot forge a line or steer a terminal.
std::string printable(std::string_view text);

inline std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

}  // namespace tmd::xa
