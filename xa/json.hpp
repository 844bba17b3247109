// xa/json.hpp: messages as the JSON that tmctl and the HTTP API give.
#pragma once

#include <string>

namespace google::protobuf {
class Message;
}

namespace tmd::xa {

// One line. Fields have the schema's names, and show also when they are empty. Throws Problem.
std::string to_json(const google::protobuf::Message& message);

}  // namespace tmd::xa
