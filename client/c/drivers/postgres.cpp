// client/c/drivers/postgres.cpp: all of libtmd-postgres.
#include <tmd/postgres.h>

#include <array>
#include <utility>

#include <tmd/postgres.hpp>

#include "adapters/postgres/url.hpp"
#include "client/c/tx/link.hpp"

namespace tmd::c {
namespace {

class PostgresLink final : public Link {
 public:
  explicit PostgresLink(xa::ResourceConfig config) : config_(std::move(config)) {
    postgres::check_url(config_.url);
  }

  // The URL overrides what comes before it, and the password file overrides the URL.
  void connect() override {
    if (connection_) {
      PQreset(connection_.get());
    } else {
      const std::array<const char*, 4> keys{"connect_timeout", "dbname", "password"};
      const std::array<const char*, 4> values{
          "10", config_.url.c_str(), config_.password ? config_.password->c_str() : nullptr};
      connection_.reset(PQconnectdbParams(keys.data(), values.data(), 1));
    }
    if (!broken()) return;
    const std::string_view message = PQerrorMessage(connection_.get());
    throw xa::ResourceError(std::string(message.substr(0, message.find('\n'))));
  }

  tmd_handle handle() override { return tmd_postgres(connection_.get()); }
  bool broken() override { return PQstatus(connection_.get()) != CONNECTION_OK; }

  bool doomed() override {
    const PGTransactionStatusType status = PQtransactionStatus(connection_.get());
    return status != PQTRANS_INTRANS && status != PQTRANS_ACTIVE;
  }

 private:
  xa::ResourceConfig config_;
  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_{nullptr, PQfinish};
};

constinit Linker postgres_linker{postgres::is_url, make_link<PostgresLink>};

[[gnu::constructor]] void add_postgres_linker() { tmd_private_add_linker(&postgres_linker); }

}  // namespace
}  // namespace tmd::c

tmd_handle tmd_postgres(PGconn* connection) { return {&tmd::c::kDriver<PGconn>, connection}; }

PGconn* tmd_tx_postgres(const char* resource) {
  return static_cast<PGconn*>(tmd_private_connection(&tmd::c::kDriver<PGconn>, resource));
}
