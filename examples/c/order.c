/* Takes an order through X/Open TX: charges an account on PostgreSQL, credits one on MariaDB or
 * MySQL, and files the order's number in Berkeley DB. All three happen, or none does.
 *
 *   TMD_TX_CONFIG=tx.toml order NUMBER
 *
 * Both databases have a table accounts(id, balance). */
#define _DEFAULT_SOURCE /* for db.h */

#include <stdio.h>
#include <string.h>

#include <db.h>
#include <tx.h>

#include <tmd/mysql.h>
#include <tmd/postgres.h>

static int complain(const char* who, const char* why) {
  fprintf(stderr, "%s: %s\n", who, why);
  return 0;
}

static int tx_ok(const char* call, int code) {
  return code == TX_OK || complain(call, tmd_last_error()->message);
}

static int charge(PGconn* orders) {
  PGresult* result = PQexec(orders, "UPDATE accounts SET balance = balance - 10 WHERE id = 1");
  const int ok = PQresultStatus(result) == PGRES_COMMAND_OK;
  PQclear(result);
  return ok || complain("orders", PQerrorMessage(orders));
}

static int credit(MYSQL* stock) {
  if (!stock) return complain("stock", "it is not in the config");
  return mysql_query(stock, "UPDATE accounts SET balance = balance + 10 WHERE id = 1") == 0 ||
         complain("stock", mysql_error(stock));
}

/* Berkeley DB finds the transaction by the thread. */
static int file_away(DB* archive, char* number) {
  DBT entry = {.data = number, .size = (u_int32_t)strlen(number)};
  const int error = archive->put(archive, NULL, &entry, &entry, DB_NOOVERWRITE);
  return error == 0 || complain("archive", db_strerror(error));
}

static int take_order(DB* archive, char* number) {
  if (!tx_ok("tx_begin", tx_begin())) return 0;
  if (charge(tmd_tx_postgres("orders")) && credit(tmd_tx_mysql("stock")) &&
      file_away(archive, number)) {
    return tx_ok("tx_commit", tx_commit());
  }
  tx_rollback();
  return 0;
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fputs("usage: order NUMBER\n", stderr);
    return 2;
  }
  if (!tx_ok("tx_open", tx_open())) return 1;
  tx_set_transaction_timeout(30);

  DB* archive = NULL;
  int error = db_create(&archive, NULL, DB_XA_CREATE);
  if (error == 0) {
    error = archive->open(archive, NULL, "orders.db", NULL, DB_BTREE,
                          DB_CREATE | DB_AUTO_COMMIT | DB_THREAD, 0600);
  }
  const int ok =
      error == 0 ? take_order(archive, argv[1]) : complain("archive", db_strerror(error));
  if (ok) printf("committed order %s\n", argv[1]);

  if (archive) archive->close(archive, 0);
  tx_close();
  return ok ? 0 : 1;
}
