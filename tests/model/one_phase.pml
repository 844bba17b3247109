/* tests/model/one_phase.pml: a one-phase commit, while a leader is deposed and runs on.
 *
 * Such a commit is never logged, so the log's fence does nothing for it. Its witness is its only
 * record, and either daemon may sweep that at any time: no clock is right here. Two resources share
 * the witness table, and each has its own lock and stamp, as in recovery/survey.cpp.
 *
 *   spin -run -E one_phase.pml
 */

#include "rules.pml"

#define USED 0  /* the resource of the branch */
#define NOBODY 2

mtype = { NotBegun, Active, Committed, RolledBack };
mtype branch = NotBegun;
bool witness;
bit owner;  /* the daemon that it began on */
bool live;  /* in that daemon's memory */

bit leader;
byte lock_holder[2];
bit stamp[2];

typedef Memory {
  bool admitted[2];
  bool was_admitted[2]
}
Memory daemon[2];

proctype Client() {
  if
  :: d_step { daemon[0].was_admitted[USED] -> owner = 0; branch = Active; live = true }
  :: d_step { daemon[1].was_admitted[USED] -> owner = 1; branch = Active; live = true }
  fi;
  d_step { branch == Active -> branch = Committed; witness = true }
}

/* It takes the lock, and then reads and writes the stamp. Its connection may end at any time. */
proctype Site(bit me; bit resource) {
  do
  :: d_step {
       me <= leader && lock_holder[resource] != me ->  /* from whoever has it */
       lock_holder[resource] = me;
       daemon[me].admitted[resource] = false
     }
  :: d_step {
       lock_holder[resource] == me && !daemon[me].admitted[resource] &&
       (stamp[resource] <= me || !RULE(later_stamp_keeps_out)) ->
       stamp[resource] = me;
       daemon[me].admitted[resource] = true;
       daemon[me].was_admitted[resource] = true
     }
  :: d_step { lock_holder[resource] == me -> lock_holder[resource] = NOBODY }
  od
}

#define ADMITTED(resource) (lock_holder[resource] == me && daemon[me].admitted[resource])
#define HAS_SEEN_ALL (daemon[me].was_admitted[0] && daemon[me].was_admitted[1])

proctype Daemon(bit me) {
  do
  :: d_step {
       witness && (ADMITTED(0) || ADMITTED(1)) && !(live && owner == me) &&
       (HAS_SEEN_ALL || !RULE(sweep_waits_for_every_lock)) &&
       (owner <= me || !RULE(sweep_spares_successors)) ->
       witness = false
     }

  /* Its client is lost. The daemon ends the connection, and tells whoever asks what it finds. */
  :: d_step { live && owner == me && ADMITTED(USED) && branch == Active -> branch = RolledBack }
  :: d_step {
       live && owner == me && ADMITTED(USED) && branch != Active ->
       assert(witness == (branch == Committed));
       live = false
     }
  od
}

init {
  atomic {
    run Client(); run Daemon(0); run Daemon(1);
    run Site(0, 0); run Site(0, 1); run Site(1, 0); run Site(1, 1)
  };
  leader = 1
}
