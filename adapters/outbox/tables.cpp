#include "adapters/outbox/tables.hpp"

#include <fmt/format.h>

#include "adapters/common/table_name.hpp"
#include "adapters/inbox/sql.hpp"
#include "workflows/outbox/route.hpp"

namespace tmd::outbox {
namespace {

// Text and bytes each have a column, because bytea would read a text's backslashes as escapes. Text
// that has no form in UTF-8 would fail each read of the rows around it.
//
// The index is a constraint, because CREATE INDEX IF NOT EXISTS would wait for open transactions.
// A vacuum that truncates would block publishers.
constexpr const char* kPostgresOutbox =
    "CREATE TABLE IF NOT EXISTS {0} (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, "
    "topic text COLLATE \"C\" NOT NULL, message_key text COLLATE \"C\", payload text, "
    "payload_bytes bytea, "
    "message_id uuid NOT NULL DEFAULT (lpad(to_hex((date_part('epoch', clock_timestamp()) * "
    "1000)::bigint), 12, '0') || '7' || substr(replace(gen_random_uuid()::text, '-', ''), "
    "14))::uuid, "
    "created_at timestamptz NOT NULL DEFAULT clock_timestamp(), "
    "state smallint NOT NULL DEFAULT 0, lane bytea NOT NULL DEFAULT '', "
    "turn bigint NOT NULL DEFAULT 0, attempts int NOT NULL DEFAULT 0, last_error text, "
    "CONSTRAINT {1} UNIQUE (topic, state, lane, turn, id), "
    "CONSTRAINT topic_and_key_have_at_most_{2}_bytes "
    "CHECK (octet_length(topic) <= {2} AND octet_length(message_key) <= {2}), "
    "CONSTRAINT either_payload_or_payload_bytes CHECK (num_nonnulls(payload, payload_bytes) = 1), "
    "CONSTRAINT text_has_a_form_in_utf8 "
    "CHECK (convert_to(concat_ws(' ', topic, message_key, payload), 'UTF8') IS NOT NULL)) "
    "WITH (vacuum_truncate = false, autovacuum_vacuum_scale_factor = 0, "
    "autovacuum_vacuum_threshold = 10000)";

// Topic and key have room for a byte too many, or else a lax sql_mode would cut them to fit.
constexpr const char* kMysqlOutbox =
    "CREATE TABLE IF NOT EXISTS {0} (id bigint NOT NULL AUTO_INCREMENT PRIMARY KEY, "
    "topic varbinary({3}) NOT NULL, message_key varbinary({3}), payload longblob NOT NULL, "
    "payload_size bigint AS (LENGTH(payload)) STORED, "
    "message_id char(36) NOT NULL DEFAULT (LOWER(INSERT(INSERT(INSERT(INSERT(CONCAT(LPAD(HEX("
    "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000), 12, '0'), "
    "LEFT(SHA2(CONCAT(UUID(), RAND()), 256), 18)), 19, 0, '-'), 16, 0, '-8'), 13, 0, '-7'), "
    "9, 0, '-'))), "
    "created_at datetime(6) NOT NULL DEFAULT (UTC_TIMESTAMP(6)), "
    "state tinyint NOT NULL DEFAULT 0, lane varbinary({3}) NOT NULL DEFAULT '', "
    "turn bigint NOT NULL DEFAULT 0, attempts int NOT NULL DEFAULT 0, last_error text, "
    "KEY {1} (topic, state, lane, turn, id), "
    "CONSTRAINT topic_and_key_have_at_most_{2}_bytes "
    "CHECK (LENGTH(topic) <= {2} AND LENGTH(message_key) <= {2}), "
    "CONSTRAINT key_is_utf8_without_nul CHECK (LOCATE(X'00', message_key) = 0 AND "
    "message_key <=> CAST(CONVERT(message_key USING utf8mb4) AS BINARY))) "
    "ENGINE = InnoDB CHARACTER SET ascii COLLATE ascii_bin";

constexpr const char* kPostgresInbox =
    "CREATE TABLE IF NOT EXISTS {0} (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, "
    "message_id text COLLATE \"C\" NOT NULL, topic text COLLATE \"C\" NOT NULL, "
    "message_key text COLLATE \"C\", payload bytea NOT NULL, "
    "received_at timestamptz NOT NULL DEFAULT now(), UNIQUE (topic, id)) "
    "WITH (vacuum_truncate = false)";

constexpr const char* kMysqlInbox =
    "CREATE TABLE IF NOT EXISTS {0} (id bigint NOT NULL AUTO_INCREMENT PRIMARY KEY, "
    "message_id char(36) NOT NULL, topic varbinary({1}) NOT NULL, message_key varbinary({1}), "
    "payload longblob NOT NULL, received_at datetime(6) NOT NULL DEFAULT (UTC_TIMESTAMP(6)), "
    "KEY (topic, id)) ENGINE = InnoDB CHARACTER SET ascii COLLATE ascii_bin";

bool is_postgres(const xa::ResourceInfo& resource) {
  return resource.dialect == Dialect::PostgreSQL;
}

std::string name_in(const xa::ResourceInfo& resource, std::string_view table) {
  return adapters::table_name(resource.dialect, resource.schema, table);
}

}  // namespace

xa::WorkTable outbox_table(const xa::ResourceInfo& resource) {
  const std::string name = name_in(resource, "tmd_outbox");
  const char* definition = is_postgres(resource) ? kPostgresOutbox : kMysqlOutbox;
  return {.name = name,
          .definition = {fmt::format(fmt::runtime(definition), name, kOrderIndex, kMaxNameSize,
                                     kMaxNameSize + 1)},
          .rights = "SELECT, INSERT, UPDATE, DELETE",
          .trials = {fmt::format("UPDATE {} SET state = state, lane = lane, turn = turn, "
                                 "attempts = attempts, last_error = message_id WHERE 1 = 0",
                                 name),
                     fmt::format("DELETE FROM {} WHERE 1 = 0", name)},
          .purpose = "The outbox: applications insert messages, and the daemon delivers them.",
          .application_rights = fmt::format("INSERT (topic, message_key, payload{})",
                                            is_postgres(resource) ? ", payload_bytes" : "")};
}

xa::WorkTable inbox_table(const xa::ResourceInfo& resource) {
  const std::string name = name_in(resource, inbox::kTableName);
  const char* definition = is_postgres(resource) ? kPostgresInbox : kMysqlInbox;
  return {.name = name,
          .definition = {fmt::format(fmt::runtime(definition), name, kMaxNameSize)},
          .rights = "INSERT",
          .trials = {fmt::format("INSERT INTO {} (message_id, topic, message_key, payload) "
                                 "SELECT '', '', '', '' FROM (SELECT 1) one WHERE 1 = 0",
                                 name)},
          .purpose = "The inbox: the daemon inserts messages, and applications consume them.",
          .application_rights = "SELECT, DELETE"};
}

}  // namespace tmd::outbox
