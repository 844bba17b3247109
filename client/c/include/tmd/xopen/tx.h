/* tx.h: the X/Open TX interface, by which an application marks where transactions begin and end.
 *
 * The names, values and layouts are the standard's. Each thread has its own state and its own
 * connections, to the resources in the file that TMD_TX_CONFIG names. After a failure,
 * tmd_last_error() says why. */
#ifndef TX_H
#define TX_H

#include <tmd/xopen/xa.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TX_H_VERSION 0

typedef long COMMIT_RETURN;
#define TX_COMMIT_COMPLETED 0
#define TX_COMMIT_DECISION_LOGGED 1

typedef long TRANSACTION_CONTROL;
#define TX_UNCHAINED 0
#define TX_CHAINED 1 /* the end of one transaction begins the next */

typedef long TRANSACTION_TIMEOUT; /* in seconds */

typedef long TRANSACTION_STATE;
#define TX_ACTIVE 0
#define TX_TIMEOUT_ROLLBACK_ONLY 1
#define TX_ROLLBACK_ONLY 2

typedef struct tx_info_t {
  XID xid;
  COMMIT_RETURN when_return;
  TRANSACTION_CONTROL transaction_control;
  TRANSACTION_TIMEOUT transaction_timeout;
  TRANSACTION_STATE transaction_state;
} TXINFO;

int tx_open(void);
int tx_close(void);
int tx_begin(void);
int tx_commit(void);
int tx_rollback(void);

/* Returns 1 in a transaction and 0 outside one. `info` may be NULL. */
int tx_info(TXINFO* info);

int tx_set_commit_return(COMMIT_RETURN when_return);
int tx_set_transaction_control(TRANSACTION_CONTROL control);
int tx_set_transaction_timeout(TRANSACTION_TIMEOUT timeout);

#define TX_NOT_SUPPORTED 1
#define TX_OK 0
#define TX_OUTSIDE (-1) /* a connection is in a transaction of its own */
#define TX_ROLLBACK (-2)
#define TX_MIXED (-3)  /* a part is committed, and a part rolled back */
#define TX_HAZARD (-4) /* the outcome is not known */
#define TX_PROTOCOL_ERROR (-5)
#define TX_ERROR (-6) /* it may pass */
#define TX_FAIL (-7)  /* it will not */
#define TX_EINVAL (-8)
#define TX_COMMITTED (-9) /* committed, although a rollback was asked for */

/* Added to the outcome of a chained transaction if the next could not begin. */
#define TX_NO_BEGIN (-100)
#define TX_ROLLBACK_NO_BEGIN (TX_ROLLBACK + TX_NO_BEGIN)
#define TX_MIXED_NO_BEGIN (TX_MIXED + TX_NO_BEGIN)
#define TX_HAZARD_NO_BEGIN (TX_HAZARD + TX_NO_BEGIN)
#define TX_COMMITTED_NO_BEGIN (TX_COMMITTED + TX_NO_BEGIN)

#ifdef __cplusplus
}
#endif

#endif
