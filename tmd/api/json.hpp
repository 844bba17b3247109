// tmd/api/json.hpp: the API's messages to JSON and back.
#pragma once

#include <string>
#include <string_view>

#include "xa/json.hpp"

namespace tmd::daemon {

using xa::to_json;

// An empty body is an empty message. Throws Rejection, also for a field that the schema lacks.
void read_json(std::string_view body, google::protobuf::Message& message);

template <class Message>
Message from_json(std::string_view body) {
  Message message;
  read_json(body, message);
  return message;
}

}  // namespace tmd::daemon
