/* Moves 10 from account 1 in one PostgreSQL database to account 1 in another, through the C API.
 *
 *   transfer SOCKET PAYER_URL PAYEE_URL
 *
 * The daemon knows them as "payer" and "payee". Each has a table accounts(id, balance). */
#include <stdio.h>

#include <tmd/postgres.h>

struct databases {
  PGconn* payer;
  PGconn* payee;
};

static tmd_status work_on(tmd_transaction* tx, const char* name, PGconn* database,
                          const char* sql) {
  tmd_status status = tmd_enlist(tx, name, tmd_postgres(database), NULL);
  if (status != TMD_OK) return status;

  PGresult* result = PQexec(database, sql);
  if (PQresultStatus(result) != PGRES_COMMAND_OK) {
    fprintf(stderr, "%s: %s", name, PQerrorMessage(database));
    status = TMD_ABANDONED;
  }
  PQclear(result);
  return status;
}

/* After a deadlock, tmd_run() calls this again. */
static tmd_status transfer(tmd_transaction* tx, void* context) {
  const struct databases* both = context;
  const tmd_status status =
      work_on(tx, "payer", both->payer, "UPDATE accounts SET balance = balance - 10 WHERE id = 1");
  if (status != TMD_OK) return status;
  return work_on(tx, "payee", both->payee,
                 "UPDATE accounts SET balance = balance + 10 WHERE id = 1");
}

int main(int argc, char** argv) {
  if (argc != 4) {
    fputs("usage: transfer SOCKET PAYER_URL PAYEE_URL\n", stderr);
    return 2;
  }
  struct databases both = {PQconnectdb(argv[2]), PQconnectdb(argv[3])};
  tmd_client* client = NULL;
  tmd_receipt* receipt = NULL;

  tmd_status status = tmd_client_open(argv[1], NULL, &client);
  if (status == TMD_OK) status = tmd_run(client, transfer, &both, NULL, 0, &receipt);
  if (status == TMD_OK) {
    printf("committed %s\n", receipt->id);
  } else if (status != TMD_ABANDONED) {
    fprintf(stderr, "%s\n%s\n", tmd_last_error()->message, tmd_last_error()->hint);
  }

  tmd_receipt_free(receipt);
  tmd_client_free(client);
  PQfinish(both.payer);
  PQfinish(both.payee);
  return status == TMD_OK ? 0 : 1;
}
