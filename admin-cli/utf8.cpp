#include "admin-cli/utf8.hpp"

#include <fmt/format.h>
#include <boost/locale/utf.hpp>

namespace tmd::cli {

std::size_t valid_utf8_length(std::string_view text) {
  namespace utf = boost::locale::utf;
  for (const char* next = text.begin(); next != text.end();) {
    const char* start = next;
    if (!utf::is_valid_codepoint(utf::utf_traits<char>::decode(next, text.end()))) {
      return start - text.begin();
    }
  }
  return text.size();
}

std::string as_utf8(std::string_view text) {
  std::string valid;
  while (true) {
    const std::size_t length = valid_utf8_length(text);
    valid += text.substr(0, length);
    if (length == text.size()) return valid;
    valid += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[length]));
    text.remove_prefix(length + 1);
  }
}

}  // namespace tmd::cli
