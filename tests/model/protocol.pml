/* tests/model/protocol.pml: one transaction on two databases, on one of the paths that prepare.
 *
 * Spin tries every order of the steps in the included files, with up to two crashes of the daemon,
 * one of a database, and a client that may stop, or lose any connection, at any point. The Referee
 * checks the promises. The one-phase path, the horizon and damage from outside are left to
 * one_phase.pml and tests/simulation/.
 *
 * With -DJOINED=1 a second process has one of the two branches. To keep that search short, it has
 * joined from the start, the daemon crashes once, no database does, and the initiator stops only
 * where it waits.
 *
 * With -DDEPOSED=1 nothing crashes. Instead a second daemon takes the lead while the first runs on.
 * The client again stops only where it waits, only a daemon ends a database connection, a scan
 * passes over a live transaction at once, and MariaDB's teardown is left out.
 *
 *   spin -DPATH=Classic -run -E protocol.pml                  every rule is in force: no error
 *   spin -DPATH=Classic -DWITHOUT=scan -run -E protocol.pml   one is taken out: an error
 *   spin -DPATH=Classic -DWITHOUT=scan -t -p protocol.pml     the steps that lead to it
 */

#ifndef JOINED
#define JOINED 0
#endif

#ifndef DEPOSED
#define DEPOSED 0
#endif

#include "rules.pml"

mtype = { Classic, Overlapped, LastResource };
mtype path = PATH;

/* Records in the log. The first three also name statements, and what was decided. */
mtype = { Nothing, Commit, Abort, Intent, CommitFinished, AbortFinished };

/* What anyone has said of the transaction. The client may hear it at any later time, or never. */
bool said_committed, said_rolled_back, said_mixed;
bool last_resource_granted;

inline say(outcome) {
  if
  :: outcome == Commit -> said_committed = true
  :: outcome == Abort -> said_rolled_back = true
  fi
}

/* From the client to the daemon. The daemon may never read them. */
mtype = { Begin, Seal, Ask, Veto, ReleaseCommitted, ReleaseRolledBack };
chan session = [5 + JOINED] of { mtype };
bool session_open = true;

bool vote_in_flight;  /* from the joiner */
bool sealed;          /* the daemon has said so */

#include "databases.pml"
#include "client.pml"
#include "daemon.pml"
#include "joiner.pml"

#define SOME(fate) (branch[0] == fate || branch[1] == fate)
#define SPLIT (SOME(Committed) && SOME(RolledBack))
#define FALSE_ANSWER (said_mixed || (said_committed && SOME(RolledBack)) || \
                      (said_rolled_back && SOME(Committed)))

/* A plain abort does not wait for its record. If a false OK hides the branch and the daemon dies
 * before that record is durable, nothing shows the branch until MariaDB restarts. */
#define HIDDEN_UNRECORDED (branch[MARIADB] == Hidden && log == Nothing)
#define ALL_FINISHED (ENDED(POSTGRES) && (ENDED(MARIADB) || HIDDEN_UNRECORDED) && \
                      !witness[0] && !witness[1] && daemon[leader].phase == NotLive)

proctype Referee() {
  if
  :: atomic { SPLIT -> assert(!SPLIT) }
  :: atomic { FALSE_ANSWER -> assert(!FALSE_ANSWER) }
  :: atomic { timeout -> assert(ALL_FINISHED) }  /* nothing else can move */
  fi
}

proctype Faults() {
  bit me = DEPOSED;  /* the daemon that starts */
  byte daemon_crashes = DAEMON_CRASHES;
  byte database_crashes = DATABASE_CRASHES;
  do
  :: d_step { daemon_crashes > 0 -> daemon_crashes--; close_session(); start_daemon() }
  :: d_step { me != leader -> leader = me; start_daemon() }
  :: d_step { database_crashes > 0 -> database_crashes--; restart_mariadb() }
  :: d_step { !JOINED && !DEPOSED -> client_alive = false }
  :: atomic { daemon_crashes = 0; database_crashes = 0; break }
  od
}

inline run_daemon(number) {
  run Arbiter(number); run Disk(number); run Scanner(number);
  run Settler(number, POSTGRES); run Settler(number, MARIADB)
}

init {
  atomic {
    run Referee(); run Faults(); run Client();
    if
    :: JOINED -> run Joiner()
    :: else
    fi;
    run Database(POSTGRES); run Database(MARIADB);
    run_daemon(0);
    if
    :: DEPOSED -> run_daemon(1)
    :: else
    fi
  }
}
