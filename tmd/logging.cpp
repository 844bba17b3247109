#include "tmd/logging.hpp"

#include <google/protobuf/util/json_util.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "tmd/log_line.pb.h"
#include "xa/wire.hpp"

namespace tmd::daemon {
namespace {

const std::string kTime = "%Y-%m-%dT%H:%M:%S.%e%z";

// The first id that the text names, alone or as part of a branch's name.
std::string transaction_in(std::string_view text) {
  constexpr std::string_view kIdCharacters = "abcdefghijklmnopqrstuvwxyz0123456789-";
  for (auto at = text.find("tmd"); at != std::string_view::npos; at = text.find("tmd", at + 1)) {
    const std::string_view word = text.substr(at, text.find_first_not_of(kIdCharacters, at) - at);
    if (xa::TxId::parse(word)) return std::string(word);
  }
  return {};
}

class JsonFormatter final : public spdlog::formatter {
 public:
  void format(const spdlog::details::log_msg& message, spdlog::memory_buf_t& out) override {
    spdlog::memory_buf_t time;
    time_.format(message, time);
    const auto level = spdlog::level::to_string_view(message.level);
    const std::string text(message.payload.begin(), message.payload.end());

    wire::LogLine line;
    line.set_time(time.data(), time.size());
    line.set_level(level.data(), level.size());
    line.set_message(xa::utf8(text));
    line.set_transaction(transaction_in(text));
    std::string json;
    std::ignore = google::protobuf::util::MessageToJsonString(line, &json);  // it is valid UTF-8
    out.append(json += '\n');
  }

  std::unique_ptr<spdlog::formatter> clone() const override {
    return std::make_unique<JsonFormatter>();
  }

 private:
  spdlog::pattern_formatter time_{kTime, spdlog::pattern_time_type::local, ""};
};

spdlog::logger& logger() {
  static spdlog::logger instance("tmd", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  return instance;
}

}  // namespace

void configure_logging(const std::string& level, bool json) {
  logger().set_level(spdlog::level::from_str(level));
  if (json) return logger().set_formatter(std::make_unique<JsonFormatter>());
  logger().set_pattern(kTime + " %l: %v");
}

void log(xa::Severity severity, std::string_view text) {
  const spdlog::level::level_enum level = severity == xa::Severity::Error     ? spdlog::level::err
                                          : severity == xa::Severity::Warning ? spdlog::level::warn
                                                                              : spdlog::level::info;
  logger().log(level, spdlog::string_view_t(xa::printable(text)));
}

}  // namespace tmd::daemon
