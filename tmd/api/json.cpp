#include "tmd/api/json.hpp"

#include <fmt/core.h>
#include <google/protobuf/util/json_util.h>

#include "tmd/api/api.pb.h"
#include "tmd/api/exchange.hpp"
#include "xa/wire.hpp"

namespace tmd::daemon {

std::string to_json(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions options;
  options.always_print_primitive_fields = true;
  options.preserve_proto_field_names = true;
  std::string json;
  google::protobuf::util::MessageToJsonString(message, &json, options);
  return json += '\n';
}

void read_json(std::string_view body, google::protobuf::Message& message) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (body.starts_with(kByteOrderMark)) body.remove_prefix(kByteOrderMark.size());
  if (body.find_first_not_of(" \t\r\n") == std::string_view::npos) return;
  const auto status =
      google::protobuf::util::JsonStringToMessage({body.data(), body.size()}, &message);
  if (status.ok()) return;
  throw Rejection(HttpStatus::BadRequest,
                  fmt::format("the body is no valid {}: {}", message.GetDescriptor()->name(),
                              status.message().ToString().substr(0, xa::kMaxText)));
}

void Exchange::reject(const Rejection& rejection) {
  api::Error error;
  error.set_error(xa::utf8(rejection.what()));
  error.set_hint(rejection.hint());
  answer(rejection.status, to_json(error));
}

}  // namespace tmd::daemon
