// adapters/postgres/connect.hpp: opens one of the daemon's connections to PostgreSQL.
#pragma once

#include <array>
#include <memory>

#include "adapters/common/sql_resource.hpp"
#include "adapters/postgres/libpq.hpp"

namespace tmd::postgres {

using Handle = std::unique_ptr<PGconn, decltype(&PQfinish)>;

// Throws xa::ResourceError.
inline Handle connect(const xa::ResourceConfig& config) {
  // The URL overrides what comes before it, and the password file overrides the URL.
  const std::string timeout = std::to_string(adapters::kConnectTimeout.count());
  const bool several_hosts = config.url.find(',') != std::string::npos;
  const std::array<const char*, 7> keywords{"connect_timeout",      "fallback_application_name",
                                            "target_session_attrs", "dbname",
                                            "client_encoding",      "password"};
  const std::array<const char*, 7> values{
      timeout.c_str(),    "tmd",  several_hosts ? "primary" : nullptr,
      config.url.c_str(), "UTF8", config.password ? config.password->c_str() : nullptr};
  Handle handle(PQconnectdbParams(keywords.data(), values.data(), 1), PQfinish);
  if (PQstatus(handle.get()) != CONNECTION_OK) {
    throw xa::ResourceError(first_line(PQerrorMessage(handle.get())));
  }
  PQsetNoticeProcessor(
      handle.get(), [](void*, const char*) {}, nullptr);
  return handle;
}

}  // namespace tmd::postgres
