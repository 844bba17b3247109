#include "xa/json.hpp"

#include <fmt/format.h>
#include <google/protobuf/message.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "xa/problem.hpp"

namespace tmd::xa {
namespace {

namespace proto = google::protobuf;

// The library takes fifty times a message's size to print it, so a long list goes in parts.
constexpr int kEntriesAtOnce = 1000;

std::string json_at_once(const proto::Message& message) {
  proto::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
#if GOOGLE_PROTOBUF_VERSION >= 5026000
  options.always_print_fields_with_no_presence = true;
#else
  options.always_print_primitive_fields = true;
#endif
  std::string json;
  const auto status = proto::util::MessageToJsonString(message, &json, options);
  if (!status.ok()) throw Problem("could not write JSON", status.ToString());
  return json;
}

// Where the entries belong, in the JSON of a message that has none.
std::size_t place_of(const proto::FieldDescriptor* list, const std::string& json) {
  const std::string empty = fmt::format("\"{}\":[]", list->name());
  return json.find(empty) + empty.size() - 1;
}

std::string entries_of(const proto::FieldDescriptor* list, const proto::Message& message) {
  const proto::Reflection& access = *message.GetReflection();
  const std::unique_ptr<proto::Message> part(message.New());
  const std::string frame = json_at_once(*part);
  const int count = access.FieldSize(message, list);
  std::string entries;
  for (int next = 0; next < count; part->Clear()) {
    for (const int end = std::min(next + kEntriesAtOnce, count); next < end; ++next) {
      access.AddMessage(part.get(), list)->CopyFrom(access.GetRepeatedMessage(message, list, next));
    }
    const std::string json = json_at_once(*part);
    entries.append(entries.empty() ? "" : ",")
        .append(json, place_of(list, frame), json.size() - frame.size());
  }
  return entries;
}

}  // namespace

std::string to_json(const proto::Message& message) {
  const proto::Reflection& access = *message.GetReflection();
  std::vector<const proto::FieldDescriptor*> long_lists;
  access.ListFields(message, &long_lists);
  std::erase_if(long_lists, [&](const proto::FieldDescriptor* field) {
    return !field->is_repeated() || field->is_map() || !field->message_type() ||
           access.FieldSize(message, field) <= kEntriesAtOnce;
  });
  if (long_lists.empty()) return json_at_once(message) + '\n';

  const std::unique_ptr<proto::Message> rest(message.New());
  rest->CopyFrom(message);
  for (const auto* list : long_lists) access.ClearField(rest.get(), list);
  std::string json = json_at_once(*rest) + '\n';
  for (const auto* list : long_lists) json.insert(place_of(list, json), entries_of(list, message));
  return json;
}

}  // namespace tmd::xa
