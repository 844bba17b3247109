/* xa.h: the X/Open XA interface between a transaction manager and a resource manager.
 *
 * The names, values and layouts are the standard's, and so is the guard: a vendor's xa.h can stand
 * in for this one. tmd has no ax_reg() or ax_unreg(), so they are not declared. */
#ifndef XA_H
#define XA_H

#ifdef __cplusplus
extern "C" {
#endif

#define XIDDATASIZE 128
#define MAXGTRIDSIZE 64
#define MAXBQUALSIZE 64

/* Names a branch. `data` holds the transaction's id, and right behind it the branch's qualifier. */
typedef struct xid_t {
  long formatID; /* -1 for no XID at all */
  long gtrid_length;
  long bqual_length;
  char data[XIDDATASIZE];
} XID;

/* Both count the final NUL. */
#define RMNAMESZ 32
#define MAXINFOSIZE 256

/* What a resource manager's library exports. */
struct xa_switch_t {
  char name[RMNAMESZ];
  long flags;
  long version;
  int (*xa_open_entry)(char* info, int rmid, long flags);
  int (*xa_close_entry)(char* info, int rmid, long flags);
  int (*xa_start_entry)(XID* xid, int rmid, long flags);
  int (*xa_end_entry)(XID* xid, int rmid, long flags);
  int (*xa_rollback_entry)(XID* xid, int rmid, long flags);
  int (*xa_prepare_entry)(XID* xid, int rmid, long flags);
  int (*xa_commit_entry)(XID* xid, int rmid, long flags);
  int (*xa_recover_entry)(XID* xids, long count, int rmid, long flags);
  int (*xa_forget_entry)(XID* xid, int rmid, long flags);
  int (*xa_complete_entry)(int* handle, int* result, int rmid, long flags);
};

#define TMNOFLAGS 0x00000000L

/* Flags of a switch. */
#define TMREGISTER 0x00000001L  /* it joins a transaction by calling ax_reg() */
#define TMNOMIGRATE 0x00000002L /* a suspended branch resumes only on its own thread */
#define TMUSEASYNC 0x00000004L  /* it accepts TMASYNC */

/* Flags of a call. */
#define TMMIGRATE 0x00100000L
#define TMJOIN 0x00200000L
#define TMMULTIPLE 0x00400000L
#define TMENDRSCAN 0x00800000L
#define TMSTARTRSCAN 0x01000000L
#define TMSUSPEND 0x02000000L
#define TMSUCCESS 0x04000000L
#define TMRESUME 0x08000000L
#define TMNOWAIT 0x10000000L
#define TMFAIL 0x20000000L
#define TMONEPHASE 0x40000000L
#define TMASYNC 0x80000000L

#define XA_OK 0
#define XA_RDONLY 3 /* the branch wrote nothing, and has ended */
#define XA_RETRY 4  /* nothing happened; call again */

/* The resource manager ended the branch on its own, and remembers that until xa_forget(). */
#define XA_HEURMIX 5 /* partly one way, partly the other */
#define XA_HEURRB 6
#define XA_HEURCOM 7
#define XA_HEURHAZ 8 /* it cannot tell how, or whether */

#define XA_NOMIGRATE 9

/* The branch is rolled back, or can only be. These differ in the reason. */
#define XA_RBBASE 100
#define XA_RBROLLBACK XA_RBBASE
#define XA_RBCOMMFAIL (XA_RBBASE + 1)
#define XA_RBDEADLOCK (XA_RBBASE + 2)
#define XA_RBINTEGRITY (XA_RBBASE + 3)
#define XA_RBOTHER (XA_RBBASE + 4)
#define XA_RBPROTO (XA_RBBASE + 5)
#define XA_RBTIMEOUT (XA_RBBASE + 6)
#define XA_RBTRANSIENT (XA_RBBASE + 7)
#define XA_RBEND XA_RBTRANSIENT

#define XAER_ASYNC (-2)
#define XAER_RMERR (-3)  /* an error within the branch */
#define XAER_NOTA (-4)   /* no such XID */
#define XAER_INVAL (-5)  /* a bad argument */
#define XAER_PROTO (-6)  /* not in this state */
#define XAER_RMFAIL (-7) /* the resource manager is lost */
#define XAER_DUPID (-8)
#define XAER_OUTSIDE (-9) /* the thread is in a transaction of the resource manager's own */

#ifdef __cplusplus
}
#endif

#endif
