#include "xa/problem.hpp"

#include <fmt/format.h>

namespace tmd::xa {
namespace {

void append_part(std::string& text, std::string_view label, std::string_view part) {
  while (!part.empty()) {
    const std::string_view line = part.substr(0, part.find('\n'));
    text += fmt::format("{:8}{}\n", std::exchange(label, ""), printable(line));
    part.remove_prefix(std::min(part.size(), line.size() + 1));
  }
}

}  // namespace

std::string render(const Problem& problem) {
  std::string text;
  append_part(text, "ERROR:", problem.what());
  append_part(text, "DETAIL:", problem.detail());
  append_part(text, "HINT:", problem.hint());
  return text;
}

std::string printable(std::string_view text) {
  std::string safe;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const auto next = static_cast<unsigned char>(i + 1 < text.size() ? text[i + 1] : 0);
    if (byte < 0x20 || byte == 0x7f) {
      safe += fmt::format("\\x{:02x}", byte);
    } else if (byte == 0xc2 && next >= 0x80 && next <= 0x9f) {  // the C1 controls, in UTF-8
      safe += fmt::format("\\u{:04x}", next);
      ++i;
    } else {
      safe += text[i];
    }
  }
  return safe;
}

}  // namespace tmd::xa
