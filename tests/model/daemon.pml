/* tests/model/daemon.pml: xa/arbiter.cpp, xa/evidence.cpp, and the scanner and the settlement of
 * recovery/. Each option of a loop is one event. A restart forgets everything but `log`.
 *
 * The client's session is with the first daemon. A second, if there is one, may depose it at any
 * time. The first is never told, and goes on as before. */

mtype log = Nothing;  /* what is on the disk, or in etcd */
bit leader;
bit lock_holder[2];   /* of each database */

mtype = { NotLive, Open, Preparing, Granted, Weighing, Deciding, Decided };
mtype = { Idle, SawPrepared, SawNotLive, SawNoRecord, SawNoOwner, SawList };

typedef Memory {
  mtype record = Nothing;   /* what is being written; a failed write is one that takes long */
  mtype written = Nothing;
  mtype phase = NotLive;
  mtype decision = Nothing;
  bool begun, asked, voted;
  mtype vote[2] = Nothing;  /* the evidence on an intent */
  bool settled[2];
  mtype scanner = Idle;     /* how far it and each settler have read */
  mtype settler[2] = Idle
}
Memory daemon[1 + DEPOSED];

#define my daemon[me]
#define DURABLE (my.written == my.record)
#define MAY_WRITE (me == leader || !RULE(only_the_leader_writes))
#define MY_SESSION_OPEN (me == 0 && session_open)
#define ADMITTED(db) (lock_holder[db] == me || (me <= leader && !RULE(successor_takes_the_lock)))

inline decide(outcome) {
  my.phase = Decided;
  my.voted = false;
  my.decision = outcome;
  my.record = outcome;
  say(outcome)
}

/* Takes effect once it is on the disk, unless the rule that says so is taken out. */
inline decide_durably(outcome, waits) {
  if
  :: waits -> my.phase = Deciding; my.decision = outcome; my.record = outcome
  :: else -> decide(outcome)
  fi
}

/* The client is gone, has had its time, or has lost track of a branch. */
inline interrupt() {
  if
  :: my.phase == Open -> decide(Abort)
  :: my.phase == Preparing -> decide_durably(Abort, RULE(abort_waits_for_record))
  :: my.phase == Granted && RULE(granted_last_resource_is_weighed) -> my.phase = Weighing
  :: my.phase == Granted && !RULE(granted_last_resource_is_weighed) -> decide_durably(Abort, true)
  :: else
  fi
}

inline close_session() {
  session_open = false;
  do
  :: nempty(session) -> session ? _
  :: empty(session) -> break
  od;
  skip
}

inline forget() {
  my.phase = NotLive;
  my.decision = Nothing;
  my.asked = false;
  my.voted = false;
  my.vote[0] = Nothing; my.settled[0] = false; my.settler[0] = Idle;
  my.vote[1] = Nothing; my.settled[1] = false; my.settler[1] = Idle
}

inline start_daemon() {
  forget();
  my.scanner = Idle;
  my.record = log;
  my.written = log;
  if
  :: log == Commit || log == Abort -> decide(log)
  :: log == Intent && RULE(inherited_intent_is_weighed) -> my.phase = Weighing
  :: log == Intent && !RULE(inherited_intent_is_weighed) -> decide_durably(Abort, true)
  :: else
  fi
}

inline hear(message) {
  if
  :: message == Begin && my.phase == NotLive -> my.phase = Open; my.begun = true
  :: message == Seal && my.phase == Open ->
     if
     :: my.voted || !RULE(seal_needs_every_vote) -> sealed = true; my.voted = false
     :: else -> decide(Abort)
     fi
  :: message == Intent && my.phase == Open -> my.phase = Preparing; my.record = Intent
  :: message == Ask && my.phase == Open -> decide_durably(Commit, RULE(commit_waits_for_record))
  :: message == Ask && my.phase == Preparing -> my.asked = true
  :: message == Veto -> interrupt()
  :: message == ReleaseCommitted && (my.phase == Granted || my.phase == Weighing) -> decide(Commit)
  :: message == ReleaseRolledBack && my.phase != Deciding && my.phase != Decided -> decide(Abort)
  :: else
  fi
}

/* A last resource's own commit is all the evidence there is. */
#define VOTES(db) (path != LastResource || db == POSTGRES)
#define AWAITED(db) (VOTES(db) && my.vote[db] == Nothing)
#define SOME_VOTE(fate) (my.vote[0] == fate || my.vote[1] == fate)
#define ALL_SETTLED (my.settled[0] && my.settled[1])
#define FINISHED(entry) (entry == CommitFinished || entry == AbortFinished)

proctype Arbiter(bit me) {
  mtype message;
  do
  :: d_step { me == 0 && nempty(session) -> session ? message; hear(message); message = 0 }
  :: d_step { MY_SESSION_OPEN -> close_session() }
  :: d_step { me == 0 && vote_in_flight -> vote_in_flight = false; my.voted = (my.phase == Open) }
  :: d_step {
       RULE(take_over) && (my.phase == Open || my.phase == Preparing || my.phase == Granted) ->
       interrupt()
     }
  :: d_step {
       my.phase == Preparing && my.asked && (DURABLE || !RULE(grant_waits_for_intent)) ->
       if
       :: path == LastResource -> my.phase = Granted; last_resource_granted = true
       :: else -> decide(Commit)
       fi
     }
  :: d_step {
       my.phase == Weighing && (SOME_VOTE(Committed) || (!AWAITED(0) && !AWAITED(1))) ->
       decide_durably((SOME_VOTE(RolledBack) && !SOME_VOTE(Committed) -> Abort : Commit), true)
     }
  :: d_step { my.phase == Deciding && DURABLE -> decide(my.decision) }
  :: d_step {
       my.phase == Decided && ALL_SETTLED && !FINISHED(my.record) && MAY_WRITE ->
       my.record = (my.decision == Commit -> CommitFinished : AbortFinished)
     }
  :: d_step {
       my.phase == Decided && FINISHED(my.record) && DURABLE && !(my.begun && session_open) ->
       forget()
     }
  :: d_step {
       ((witness[0] && ADMITTED(0)) || (witness[1] && ADMITTED(1))) &&
       (my.written == CommitFinished || (ALL_SETTLED && !RULE(prune_after_finished_record))) ->
       witness[0] = witness[0] && !ADMITTED(0);
       witness[1] = witness[1] && !ADMITTED(1)
     }
  od
}

proctype Disk(bit me) {
  do
  :: d_step { !DURABLE && MAY_WRITE -> log = my.record; my.written = my.record }
  od
}

#define MAY_BE_LIVE (my.phase != NotLive || \
                     (MY_SESSION_OPEN && !my.begun && RULE(unread_begin_is_live)))
#define LISTED(db) (ADMITTED(db) && branch[db] == Prepared)

/* A listing may be of any age by the time it is used. */
proctype Scanner(bit me) {
  do
  :: d_step {
       RULE(scan) && my.scanner == Idle && (LISTED(0) || LISTED(1)) &&
       !(DEPOSED && MAY_BE_LIVE) ->
       my.scanner = SawPrepared
     }
  :: d_step { my.scanner == SawPrepared && !MAY_BE_LIVE -> my.scanner = SawNotLive }
  :: d_step {
       my.scanner == SawNotLive && my.phase == NotLive ->
       my.scanner = Idle;
       if
       :: log != CommitFinished -> decide(Abort)
       :: else
       fi
     }

  /* The same two reads the other way round. */
  :: d_step {
       !RULE(live_before_log) && my.scanner == SawPrepared && log == Nothing ->
       my.scanner = SawNoRecord
     }
  :: d_step { my.scanner == SawNoRecord && !MAY_BE_LIVE -> my.scanner = Idle; decide(Abort) }
  od
}

inline found(db, fate) {
  my.settler[db] = Idle;
  if
  :: my.phase == Weighing -> my.vote[db] = fate
  :: my.phase == Decided ->
     my.settled[db] = true;
     said_mixed = said_mixed || (fate == Committed) != (my.decision == Commit)
  :: else
  fi
}

/* The first daemon's. They could lead only to a record, and dropping them shortens the search. */
inline drop_findings(db) {
  daemon[0].settler[db] = Idle; daemon[0].vote[db] = Nothing; daemon[0].settled[db] = false
}

#define TO_WEIGH(db) (my.phase == Weighing && AWAITED(db))
#define TO_FINISH(db) (my.phase == Decided && !my.settled[db])

/* The reads go owner, list, witness. Ending the owner's connection is what fences a branch. */
proctype Settler(bit me; bit db) {
  do
  :: d_step { me == leader && !ADMITTED(db) -> lock_holder[db] = me; drop_findings(db) }
  :: d_step {
       ADMITTED(db) && my.settler[db] == Idle && (TO_WEIGH(db) || TO_FINISH(db)) ->
       if
       :: TO_WEIGH(db) && branch[db] == Prepared -> found(db, Prepared)
       :: else ->
          if
          :: RULE(owner_goes_first) -> disconnect(db)
          :: else
          fi;
          my.settler[db] = SawNoOwner
       fi
     }
  :: d_step {
       ADMITTED(db) && my.settler[db] == SawNoOwner ->
       my.settler[db] = SawList;
       if
       :: branch[db] == Prepared && my.phase == Decided ->
          finish(db, my.decision);
          if
          :: !RULE(only_the_witness_proves) ->
             found(db, (my.decision == Commit -> Committed : RolledBack))
          :: else
          fi
       :: else
       fi
     }
  :: d_step {
       ADMITTED(db) && my.settler[db] == SawList ->
       if
       :: witness[db] -> found(db, Committed)
       :: branch[db] == Prepared -> my.settler[db] = Idle  /* the witness is locked: try again */
       :: branch[db] == Hidden -> restart_mariadb()     /* by the operator, on request */
       :: else -> found(db, RolledBack)
       fi
     }
  od
}
