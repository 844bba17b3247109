#include "workflows/sagas/json.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>

#include "xa/problem.hpp"
#include "xa/wire.hpp"

namespace tmd::sagas {
namespace {

constexpr std::size_t kQuotedJson = 200;

// Hears the parser, which also passes on a fraction's own digits.
class JsonBuilder {
 public:
  explicit JsonBuilder(std::size_t most_depth) : most_depth_(most_depth) {}

  bool null() { return add({}); }
  bool boolean(bool value) { return add({Json::Kind::Boolean, value ? "true" : "false"}); }
  bool number_integer(std::int64_t value) { return number(std::to_string(value)); }
  bool number_unsigned(std::uint64_t value) { return number(std::to_string(value)); }
  bool number_float(double /*rounded*/, const std::string& digits) { return number(digits); }
  bool string(std::string& text) { return add(Json::string(std::move(text))); }
  static bool binary(nlohmann::json::binary_t& /*not in JSON*/) { return false; }

  bool start_array(std::size_t /*size*/) { return open(Json::Kind::Array); }
  bool start_object(std::size_t /*size*/) { return open(Json::Kind::Object); }
  bool key(std::string& name) {
    open_.back().members.push_back({std::move(name)});
    return true;
  }

  bool end_array() {
    Json value = std::move(open_.back());
    open_.pop_back();
    return add(std::move(value));
  }

  bool end_object() {
    std::vector<Json::Member>& members = open_.back().members;
    std::ranges::sort(members, {}, &Json::Member::name);
    const auto twice = std::ranges::adjacent_find(members, {}, &Json::Member::name);
    if (twice == members.end()) return end_array();
    throw xa::Problem(fmt::format("the name \"{}\" stands twice in one object",
                                  xa::utf8(twice->name.substr(0, kQuotedJson))));
  }

  // The library's message starts with its own number, in brackets.
  static bool parse_error(std::size_t /*place*/, const std::string& /*token*/,
                          const std::exception& error) {
    const std::string message = error.what();
    throw xa::Problem(xa::utf8(message.substr(message.find(' ') + 1, kQuotedJson)));
  }

  Json whole;

 private:
  bool number(const std::string& digits) {
    const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
    if (std::ranges::count_if(digits, is_digit) > std::ptrdiff_t{kMaxDigits}) {
      throw xa::Problem(fmt::format("a number has more than {} digits", kMaxDigits));
    }
    return add({Json::Kind::Number, digits});
  }

  bool open(Json::Kind kind) {
    if (open_.size() == most_depth_) {
      throw xa::Problem(fmt::format("it is nested more than {} deep", most_depth_));
    }
    open_.push_back({kind});
    return true;
  }

  bool add(Json value) {
    if (!open_.empty() && open_.back().kind == Json::Kind::Array) {
      open_.back().members.emplace_back();
    }
    (open_.empty() ? whole : open_.back().members.back().value) = std::move(value);
    return true;
  }

  std::size_t most_depth_;
  std::vector<Json> open_;
};

void write_string(const std::string& text, std::string& out) {
  const auto plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (std::ranges::all_of(text, plain)) {
    out.append(1, '"').append(text).append(1, '"');
  } else {
    out += nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }
}

void write_json(const Json& value, std::string& out) {
  if (value.kind == Json::Kind::String) return write_string(value.text, out);
  if (value.is_scalar()) {
    out += value.kind == Json::Kind::Null ? "null" : value.text;
    return;
  }
  const bool object = value.kind == Json::Kind::Object;
  out += object ? '{' : '[';
  for (const Json::Member& member : value.members) {
    if (&member != value.members.data()) out += ',';
    if (object) {
      write_string(member.name, out);
      out += ':';
    }
    write_json(member.value, out);
  }
  out += object ? '}' : ']';
}

std::string with_embedded(std::string_view object, Json (*change)(const Json&)) {
  Json whole = Json::parse(object, kMaxDepth + 1);
  for (Json::Member& member : whole.members) {
    if (member.name == "input" || member.name == "results") member.value = change(member.value);
  }
  return whole.str();
}

}  // namespace

// The parser would take a NUL for the end of the text.
Json Json::parse(std::string_view text, std::size_t most_depth) {
  if (text.find('\0') != std::string_view::npos) throw xa::Problem("it contains a NUL");
  JsonBuilder builder(most_depth);
  nlohmann::json::sax_parse(text, &builder);
  return std::move(builder.whole);
}

Json Json::object() { return {Kind::Object}; }
Json Json::string(std::string text) { return {Kind::String, std::move(text)}; }

Json Json::number(std::string digits) {
  return {nlohmann::json::accept(digits) ? Kind::Number : Kind::String, std::move(digits)};
}

std::string Json::str() const {
  std::string out;
  write_json(*this, out);
  return out;
}

bool Json::is(std::string_view type) const {
  switch (kind) {
    case Kind::Null: return false;
    case Kind::Boolean: return type == "boolean";
    case Kind::String: return type == "string";
    case Kind::Array: return type == "array";
    case Kind::Object: return type == "object";
    case Kind::Number: break;
  }
  return type == "number" || (type == "integer" && text.find_first_of(".eE") == std::string::npos);
}

const Json* Json::find(std::string_view name) const {
  if (kind == Kind::Array) {
    std::size_t index = 0;
    const auto [end, error] = std::from_chars(name.begin(), name.end(), index);
    const bool within = error == std::errc() && end == name.end() && index < members.size();
    return within ? &members[index].value : nullptr;
  }
  const auto member = std::ranges::lower_bound(members, name, {}, &Member::name);
  return member != members.end() && member->name == name ? &member->value : nullptr;
}

Json& Json::operator[](std::string_view name) {
  auto member = std::ranges::lower_bound(members, name, {}, &Member::name);
  if (member == members.end() || member->name != name) {
    member = members.insert(member, {std::string(name)});
  }
  return member->value;
}

std::string with_json_inline(std::string_view object) {
  return with_embedded(object,
                       [](const Json& wrapped) {
                         const Json* text = wrapped.find("text");
                         return text ? Json::parse(text->text, kMaxDepth + 1) : Json();
                       }) +
         '\n';
}

std::string with_json_as_text(std::string_view object) {
  return with_embedded(object, [](const Json& value) {
    return Json{Json::Kind::Object, "", {{"text", Json::string(value.str())}}};
  });
}

}  // namespace tmd::sagas
