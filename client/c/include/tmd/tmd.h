/* tmd/tmd.h: commits one transaction on several databases, or on none. For C99 and later.
 *
 *   tmd_client_open("/run/tmd/tmd.sock", NULL, &client);
 *   tmd_begin(client, NULL, &tx);
 *   tmd_enlist(tx, "orders", tmd_postgres(pg), NULL);   needs tmd/postgres.h
 *   tmd_enlist(tx, "stock", tmd_mysql(my), NULL);       needs tmd/mysql.h
 *   ... ordinary SQL on pg and my ...
 *   tmd_commit(tx, NULL);
 *   tmd_transaction_free(tx);
 *
 * A program that runs with one libtmd.so.1 runs with every later one: functions, enum values and
 * the fields at a struct's end are only ever added.
 *
 * Options may be NULL. Otherwise set `size` to the struct's size; any other field that is zero has
 * its default. Strings are copied. A call that fails sets its result to NULL, and every free
 * function takes NULL. */
#ifndef TMD_TMD_H
#define TMD_TMD_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Such as "0.1.0". */
const char* tmd_version(void);

/* ---- Errors ---- */

typedef enum tmd_status {
  TMD_OK = 0,
  TMD_ROLLED_BACK = 1,     /* no branch is committed, and none ever will be */
  TMD_OUTCOME_UNKNOWN = 2, /* everywhere or nowhere: ask tmd_outcome_of() before a rerun */
  TMD_HEURISTIC_MIXED = 3, /* a branch was ended the wrong way from outside tmd */
  TMD_UNAVAILABLE = 4,     /* the daemon or a switch could not be reached; nothing was started */
  TMD_USAGE_ERROR = 5,     /* a mistake in the calling code; nothing was changed */
  TMD_JOIN_REFUSED = 6,    /* the token is wrong, or its transaction takes no more parts */
  TMD_ABANDONED = 7,       /* for the body of tmd_run() to return */
  TMD_FAILED = 8           /* out of memory, or the like; from a commit, the outcome is unknown */
} tmd_status;

typedef enum tmd_misuse {
  TMD_NO_MISUSE = 0,
  TMD_ALREADY_ENDED = 1,
  TMD_UNKNOWN_RESOURCE = 2,
  TMD_WRONG_DIALECT = 3,
  TMD_OPEN_TRANSACTION = 4,
  TMD_INVALID_CONNECTION = 5,
  TMD_SECOND_LAST_RESOURCE = 6,
  TMD_INVALID_ARGUMENT = 7,
  TMD_CANNOT_PREPARE = 8
} tmd_misuse;

/* No string is NULL; one that does not apply is empty. */
typedef struct tmd_error {
  tmd_status status;
  const char* message; /* the summary and the detail */
  const char* summary;
  const char* detail;
  const char* hint;
  const char* id; /* of the transaction */

  /* With TMD_ROLLED_BACK. */
  int retryable; /* the same work may well succeed if it is run again at once */
  const char* resource;
  const char* sqlstate;
  int database_code; /* the MySQL error number, or a switch's return code */
  const char* database_message;

  const char* const* damaged; /* with TMD_HEURISTIC_MIXED: resources, up to a NULL */
  tmd_misuse misuse;          /* with TMD_USAGE_ERROR */
} tmd_error;

/* Of this thread's last call that failed, tx_*() included. Valid until its next one. Never NULL. */
const tmd_error* tmd_last_error(void);

/* ---- Clients ---- */

/* Shareable between threads. It connects when needed, and again after a restart of the daemon. */
typedef struct tmd_client tmd_client;

typedef struct tmd_client_options {
  size_t size;
  const char* application;    /* shown to operators; the default is the program's name */
  int64_t connect_timeout_ms; /* for a daemon that is not there; 2 s, or TMD_NO_WAIT */
  int64_t restart_timeout_ms; /* for one that has said that it restarts; 30 s, or TMD_NO_WAIT */

  /* PEM files, for an address that starts with tls://. */
  const char* tls_ca;
  const char* tls_certificate;
  const char* tls_key;
} tmd_client_options;

#define TMD_NO_WAIT (-1)

/* `address` is a path, tls://HOST:PORT or tcp://HOST:PORT; for a group of daemons, all of theirs
 * with commas between them. */
tmd_status tmd_client_open(const char* address, const tmd_client_options* options,
                           tmd_client** client);

/* Its transactions and parts may outlive it. */
void tmd_client_free(tmd_client* client);

typedef enum tmd_outcome {
  TMD_IS_UNKNOWN = 0, /* no evidence either way; it may have committed */
  TMD_IS_IN_PROGRESS = 1,
  TMD_IS_COMMITTED = 2,
  TMD_IS_ROLLED_BACK = 3,
  TMD_IS_MIXED = 4
} tmd_outcome;

/* What became of a transaction. */
tmd_status tmd_outcome_of(tmd_client* client, const char* id, tmd_outcome* outcome);

/* "committed", "rolled back" and so on. */
const char* tmd_outcome_name(tmd_outcome outcome);

/* ---- What can be enlisted ---- */

/* From tmd_postgres(), tmd_mysql(), tmd_xopen() or tmd_custom(). It owns nothing. */
typedef struct tmd_handle {
  const struct tmd_driver* driver;
  void* connection;
} tmd_handle;

/* An X/Open resource manager, opened for one thread. That thread alone enlists it, does the work,
 * commits and closes it. */
typedef struct tmd_switch tmd_switch;

typedef struct tmd_switch_options {
  size_t size;
  const char* library; /* as for dlopen() */
  const char* symbol;
  const struct xa_switch_t* table; /* in place of those two, if the program links the library */
  const char* open;                /* for xa_open() */
  const char* close;               /* for xa_close() */
} tmd_switch_options;

tmd_status tmd_switch_open(const tmd_switch_options* options, tmd_switch** opened);
void tmd_switch_close(tmd_switch* opened);

typedef enum tmd_state {
  TMD_STATE_IDLE = 0,
  TMD_STATE_IN_TRANSACTION = 1,
  TMD_STATE_BROKEN = 2,
  TMD_STATE_UNKNOWN = 3 /* only a MySQL connection may say this */
} tmd_state;

tmd_state tmd_switch_state(const tmd_switch* opened);
int tmd_switch_rmid(const tmd_switch* opened);
int tmd_switch_last_code(const tmd_switch* opened);

tmd_handle tmd_xopen(tmd_switch* opened);

/* Any other SQL driver: tmd chooses the statements and reads the replies, and the driver only
 * carries them. One thread makes these calls at a time, but not always the same one. */
typedef struct tmd_results tmd_results;

typedef enum tmd_dialect { TMD_POSTGRESQL = 0, TMD_MYSQL = 1 } tmd_dialect;

typedef struct tmd_connection {
  size_t size;
  void* context;
  tmd_dialect dialect;
  tmd_state (*state)(void* context);

  /* Ends the server session, so that the application's next use of the connection fails. */
  void (*close)(void* context);

  /* Runs one statement as plain text, and adds its result. */
  void (*run)(void* context, const char* sql, tmd_results* results);

  /* In place of run(), for a driver that can send without waiting. receive() adds the results of
   * what was sent; after `timeout_ms` it closes the connection and adds an error. */
  void (*send)(void* context, const char* const* statements, size_t count);
  void (*receive)(void* context, int64_t timeout_ms, tmd_results* results);

  /* Optional. Adds the error that the application's own statements last met, if there is one. */
  void (*last_error)(void* context, tmd_results* results);
} tmd_connection;

/* The struct is copied when it is enlisted. */
tmd_handle tmd_custom(const tmd_connection* connection);

/* A success, with PostgreSQL's command tag or NULL; then each of its rows, as text. */
void tmd_add_result(tmd_results* results, const char* tag);
void tmd_add_row(tmd_results* results, const char* const* values, size_t count);

/* A failure. With neither an SQLSTATE nor a code, it means that the connection is lost. */
void tmd_add_error(tmd_results* results, const char* sqlstate, int code, const char* message);

/* ---- Transactions ---- */

/* Belongs to one thread at a time. Enlisted connections stay the application's, and must outlive
 * the transaction. Once it has ended, each is either idle or visibly broken. */
typedef struct tmd_transaction tmd_transaction;

typedef enum tmd_isolation {
  TMD_INHERITED_ISOLATION = 0, /* the transaction's, and else the connection's own */
  TMD_CONNECTION_ISOLATION = 1,
  TMD_READ_COMMITTED = 2,
  TMD_REPEATABLE_READ = 3,
  TMD_SERIALIZABLE = 4
} tmd_isolation;

typedef enum tmd_access {
  TMD_INHERITED_ACCESS = 0, /* the transaction's, and else read and write */
  TMD_READ_WRITE = 1,
  TMD_READ_ONLY = 2
} tmd_access;

typedef struct tmd_transaction_options {
  size_t size;
  int64_t timeout_ms;  /* from the beginning to the decision; 60 s, and at most a day */
  int64_t patience_ms; /* for a decision, and then again for a database that is down; 10 s */
  tmd_isolation isolation;
  tmd_access access;
} tmd_transaction_options;

typedef struct tmd_branch_options {
  size_t size;
  tmd_isolation isolation;
  tmd_access access;
} tmd_branch_options;

typedef struct tmd_receipt {
  const char* id;

  /* Resources where the work is not known to be visible yet, up to a NULL. The daemon finishes
   * them. */
  const char* const* pending;
} tmd_receipt;

void tmd_receipt_free(tmd_receipt* receipt);

tmd_status tmd_begin(tmd_client* client, const tmd_transaction_options* options,
                     tmd_transaction** transaction);

typedef struct tmd_source {
  const char* resource;
  tmd_handle handle;
} tmd_source;

/* Begins a read-only transaction whose connections see every other one wholly or not at all.
 * tmd_commit() ends it, and fails if it did not last. This needs the snapshot role. */
tmd_status tmd_snapshot(tmd_client* client, const tmd_source* sources, size_t count,
                        const tmd_transaction_options* options, tmd_transaction** transaction);

/* Rolls back, or finishes a commit. */
void tmd_transaction_free(tmd_transaction* transaction);

/* Lives as long as the transaction. */
const char* tmd_transaction_id(const tmd_transaction* transaction);

/* Starts a branch on a connection that is not in a transaction. TMD_ROLLED_BACK ends the whole. */
tmd_status tmd_enlist(tmd_transaction* transaction, const char* resource, tmd_handle handle,
                      const tmd_branch_options* options);

/* Returns once every database has committed. Here and below, `receipt` may be NULL. */
tmd_status tmd_commit(tmd_transaction* transaction, tmd_receipt** receipt);

/* Returns once the outcome can no longer change, about one disk sync sooner. The connections stay
 * tmd's until tmd_finish() or tmd_transaction_free(). */
tmd_status tmd_commit_durable(tmd_transaction* transaction, tmd_receipt** receipt);
tmd_status tmd_finish(tmd_transaction* transaction, tmd_receipt** receipt);

/* Does nothing if the transaction is already rolled back. */
tmd_status tmd_rollback(tmd_transaction* transaction);

/* Begins a transaction, calls `body`, and commits if that returns TMD_OK. After a retryable
 * rollback it starts over, whatever `body` returned, `attempts` times in all (0 means 10). `body`
 * enlists its connections each time, and neither ends nor frees the transaction. */
typedef tmd_status (*tmd_body)(tmd_transaction* transaction, void* context);
tmd_status tmd_run(tmd_client* client, tmd_body body, void* context,
                   const tmd_transaction_options* options, int attempts, tmd_receipt** receipt);

/* ---- Several processes ---- */

/* Lets whoever holds it join, so keep it out of logs. Lives as long as the transaction. */
tmd_status tmd_token(tmd_transaction* transaction, const char** token);

/* Has the commit roll back unless there were exactly so many joins, in all processes. */
tmd_status tmd_expect_joins(tmd_transaction* transaction, unsigned joins);

/* One process's share in a transaction that another began. If it ends without having prepared, the
 * whole transaction is rolled back. Belongs to one thread at a time. */
typedef struct tmd_part tmd_part;

typedef struct tmd_join_options {
  size_t size;
  int64_t patience_ms; /* for a daemon that does not answer, and a database that is down; 10 s */
  tmd_isolation isolation;
  tmd_access access;
} tmd_join_options;

tmd_status tmd_join(tmd_client* client, const char* token, const tmd_join_options* options,
                    tmd_part** part);

/* Rolls back if it has not prepared; else leaves, unless it has a callback. */
void tmd_part_free(tmd_part* part);

const char* tmd_part_id(const tmd_part* part);
const char* tmd_part_token(const tmd_part* part);

tmd_status tmd_part_enlist(tmd_part* part, const char* resource, tmd_handle handle,
                           const tmd_branch_options* options);

/* Call it before you answer the initiator. From then on a thread of the library has the
 * connections, until the outcome is there. */
tmd_status tmd_part_prepare(tmd_part* part);

/* The second gives TMD_IS_IN_PROGRESS if the time runs out. */
tmd_status tmd_part_wait(tmd_part* part, tmd_outcome* outcome);
tmd_status tmd_part_wait_for(tmd_part* part, int64_t longest_ms, tmd_outcome* outcome);

/* The callback runs once: on the library's thread, or on this one if the outcome is there. */
tmd_status tmd_part_on_outcome(tmd_part* part, void (*callback)(tmd_outcome outcome, void* context),
                               void* context);

/* Stops waiting, and has the daemon finish what is still prepared. */
tmd_status tmd_part_leave(tmd_part* part, tmd_outcome* outcome);

/* Before tmd_part_prepare(). */
tmd_status tmd_part_rollback(tmd_part* part);

/* ---- Beside tx.h ---- */

/* Of this thread's transaction, and valid until that ends. NULL if there is none. The token is
 * also NULL if tmd cannot be told, and then the transaction can only roll back. */
const char* tmd_tx_id(void);
const char* tmd_tx_token(void);

#ifdef __cplusplus
}
#endif

#endif
