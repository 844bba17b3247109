/* tests/model/databases.pml: two servers, each with one branch and the connection that began it.
 *
 * A statement that was sent may run at any time until that connection ends. MariaDB keeps a prepared
 * branch attached until a teardown that outlasts the connection's lock; finishing it in between
 * answers OK and hides it until a restart. Its rollbacks can come back after a crash. */

#define POSTGRES 0  /* the last resource, on that path */
#define MARIADB 1

mtype = { Active, Prepared, Hidden, Committed, RolledBack };
mtype branch[2] = Active;
bool witness[2];
bool connected[2] = true;
bool attached = !DEPOSED;  /* MariaDB's branch */
bool rollback_unsynced;

mtype = { Prepare, Yes, No };
mtype statement[2] = Nothing;
mtype reply[2] = Nothing;

#define ENDED(db) (branch[db] == Committed || branch[db] == RolledBack)

inline end_branch(db, how) {
  if
  :: how == Commit -> branch[db] = Committed; witness[db] = true
  :: else ->
     rollback_unsynced = rollback_unsynced ||
                         (!DEPOSED && db == MARIADB && branch[db] == Prepared);
     branch[db] = RolledBack
  fi
}

inline disconnect(db) {
  connected[db] = false;
  statement[db] = Nothing;
  branch[db] = (branch[db] == Active -> RolledBack : branch[db])
}

/* From the daemon's connection. */
inline finish(db, how) {
  if
  :: db == MARIADB && attached -> branch[db] = (connected[db] -> Prepared : Hidden)
  :: else -> end_branch(db, how)
  fi
}

inline restart_mariadb() {
  disconnect(MARIADB);
  attached = false;
  branch[MARIADB] = (branch[MARIADB] == Hidden || rollback_unsynced -> Prepared : branch[MARIADB]);
  rollback_unsynced = false
}

proctype Database(bit db) {
  do
  :: atomic {
       statement[db] != Nothing ->
       if
       :: statement[db] == Prepare -> branch[db] = Prepared; reply[db] = Yes
       :: statement[db] != Prepare && !ENDED(db) -> end_branch(db, statement[db]); reply[db] = Yes
       :: branch[db] == Active -> branch[db] = RolledBack; reply[db] = No
       :: else
       fi;
       statement[db] = Nothing
     }
  :: d_step { connected[db] && !DEPOSED -> disconnect(db) }
  :: d_step { db == MARIADB && attached && !connected[db] -> attached = false }
  od
}
