#include "tmd/api/json.hpp"

#include <fmt/format.h>
#include <google/protobuf/util/json_util.h>

#include "tmd/api/api.pb.h"
#include "tmd/api/exchange.hpp"
#include "xa/problem.hpp"
#include "xa/wire.hpp"

namespace tmd::daemon {

void read_json(std::string_view body, google::protobuf::Message& message) {
  body = xa::without_byte_order_mark(body);
  if (body.find_first_not_of(" \t\r\n") == std::string_view::npos) return;
  const auto status =
      google::protobuf::util::JsonStringToMessage({body.data(), body.size()}, &message);
  if (status.ok()) return;
  throw Rejection(HttpStatus::BadRequest,
                  fmt::format("the body is no valid {}: {}", message.GetDescriptor()->name(),
                              std::string(status.message()).substr(0, xa::kMaxText)));
}

void Exchange::reject(const Rejection& rejection) {
  api::Error error;
  error.set_error(xa::utf8(rejection.what()));
  error.set_hint(rejection.hint());
  answer(rejection.status, to_json(error));
}

}  // namespace tmd::daemon
