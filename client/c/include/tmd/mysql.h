/* tmd/mysql.h: the MYSQL* of MariaDB Connector/C in the C API. Link tmd-mysql. */
#ifndef TMD_MYSQL_H
#define TMD_MYSQL_H

#include <mysql.h>

#include <tmd/tmd.h>

#ifdef __cplusplus
extern "C" {
#endif

/* For tmd_enlist(). */
tmd_handle tmd_mysql(MYSQL* connection);

/* The connection that tx_open() has made for this thread: to that resource, or, given NULL, to the
 * first of its kind by name. It stays the same until tx_close(). NULL if there is none. */
MYSQL* tmd_tx_mysql(const char* resource);

#ifdef __cplusplus
}
#endif

#endif
