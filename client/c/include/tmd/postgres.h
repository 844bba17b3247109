/* tmd/postgres.h: libpq's PGconn* in the C API. Link tmd-postgres. */
#ifndef TMD_POSTGRES_H
#define TMD_POSTGRES_H

#include <libpq-fe.h>

#include <tmd/tmd.h>

#ifdef __cplusplus
extern "C" {
#endif

/* For tmd_enlist(). */
tmd_handle tmd_postgres(PGconn* connection);

/* The connection that tx_open() has made for this thread: to that resource, or, given NULL, to the
 * first of its kind by name. It stays the same until tx_close(). NULL if there is none. */
PGconn* tmd_tx_postgres(const char* resource);

#ifdef __cplusplus
}
#endif

#endif
