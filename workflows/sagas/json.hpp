// workflows/sagas/json.hpp: a JSON value whose numbers stay the digits that were written.
//
// Invariant: str() gives one text for all that differ only in spacing, escapes or the order of
// their members.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace tmd::sagas {

inline constexpr std::size_t kMaxDepth = 32;
inline constexpr std::size_t kMaxDigits = 65;  // as many as MySQL's decimals have

inline constexpr auto kJsonTypes =
    std::to_array<std::string_view>({"string", "integer", "number", "boolean", "array", "object"});

struct Json {
  enum class Kind { Null, Boolean, Number, String, Array, Object };
  struct Member;

  // Throws xa::Problem, also for a name that stands twice in one object.
  static Json parse(std::string_view text, std::size_t most_depth = kMaxDepth);

  static Json object();
  static Json string(std::string text);

  // A string, if JSON would not write a number so.
  static Json number(std::string digits);

  std::string str() const;
  bool is(std::string_view type) const;  // one of kJsonTypes
  bool is_scalar() const { return kind != Kind::Array && kind != Kind::Object; }

  // An object's member, or an array's item by its number from 0. Null if there is none.
  const Json* find(std::string_view name) const;

  // An object's member, which is made if it is missing.
  Json& operator[](std::string_view name);

  Kind kind = Kind::Null;
  std::string text;             // of a string or a number, or "true" or "false"
  std::vector<Member> members;  // an object's by name; an array's in order, without names
};

struct Json::Member {
  std::string name;
  Json value;
};

// Protobuf writes a wire::Json as {"text": "..."}, and people write the value itself. These change
// the members "input" and "results" of an object from one to the other. They throw xa::Problem.
std::string with_json_inline(std::string_view object);
std::string with_json_as_text(std::string_view object);

}  // namespace tmd::sagas
