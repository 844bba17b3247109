// tmd/api/json.hpp: the API's messages to JSON and back.
#pragma once

#include <string>
#include <string_view>

namespace google::protobuf {
class Message;
}

namespace tmd::daemon {

// Fields have the schema's names, and show also when they are empty.
std::string to_json(const google::protobuf::Message& message);

// An empty body is an empty message. Throws Rejection, also for a field that the schema lacks.
void read_json(std::string_view body, google::protobuf::Message& message);

template <class Message>
Message from_json(std::string_view body) {
  Message message;
  read_json(body, message);
  return message;
}

}  // namespace tmd::daemon
