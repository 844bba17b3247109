/* tests/model/daemon.pml: xa/arbiter.cpp, xa/evidence.cpp, and the scanner and the settlement of
 * recovery/. Each option of a loop is one event. A restart forgets everything but `log`. */

mtype log = Nothing;     /* what is on the disk */
mtype record = Nothing;  /* what is being written; a failed write is one that takes long */
#define DURABLE (log == record)

mtype = { NotLive, Open, Preparing, Granted, Weighing, Deciding, Decided };
mtype phase = NotLive;
mtype decision = Nothing;
bool begun, asked, voted;
mtype vote[2] = Nothing;  /* the evidence on an intent */
bool settled[2];

/* How far the scanner and each settler have read. */
mtype = { Idle, SawPrepared, SawNotLive, SawNoRecord, SawNoOwner, SawList };
mtype scanner = Idle;
mtype settler[2] = Idle;

inline decide(outcome) {
  phase = Decided;
  voted = false;
  decision = outcome;
  record = outcome;
  say(outcome)
}

/* Takes effect once it is on the disk, unless the rule that says so is taken out. */
inline decide_durably(outcome, waits) {
  if
  :: waits -> phase = Deciding; decision = outcome; record = outcome
  :: else -> decide(outcome)
  fi
}

/* The client is gone, has had its time, or has lost track of a branch. */
inline interrupt() {
  if
  :: phase == Open -> decide(Abort)
  :: phase == Preparing -> decide_durably(Abort, RULE(abort_waits_for_record))
  :: phase == Granted && RULE(granted_last_resource_is_weighed) -> phase = Weighing
  :: phase == Granted && !RULE(granted_last_resource_is_weighed) -> decide_durably(Abort, true)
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
  phase = NotLive;
  decision = Nothing;
  asked = false;
  voted = false;
  vote[0] = Nothing; settled[0] = false; settler[0] = Idle;
  vote[1] = Nothing; settled[1] = false; settler[1] = Idle
}

inline restart_daemon() {
  close_session();
  forget();
  scanner = Idle;
  record = log;
  if
  :: log == Commit || log == Abort -> decide(log)
  :: log == Intent && RULE(inherited_intent_is_weighed) -> phase = Weighing
  :: log == Intent && !RULE(inherited_intent_is_weighed) -> decide_durably(Abort, true)
  :: else
  fi
}

inline hear(message) {
  if
  :: message == Begin && phase == NotLive -> phase = Open; begun = true
  :: message == Seal && phase == Open ->
     if
     :: voted || !RULE(seal_needs_every_vote) -> sealed = true; voted = false
     :: else -> decide(Abort)
     fi
  :: message == Intent && phase == Open -> phase = Preparing; record = Intent
  :: message == Ask && phase == Open -> decide_durably(Commit, RULE(commit_waits_for_record))
  :: message == Ask && phase == Preparing -> asked = true
  :: message == Veto -> interrupt()
  :: message == ReleaseCommitted && (phase == Granted || phase == Weighing) -> decide(Commit)
  :: message == ReleaseRolledBack && phase != Deciding && phase != Decided -> decide(Abort)
  :: else
  fi
}

/* A last resource's own commit is all the evidence there is. */
#define VOTES(db) (path != LastResource || db == POSTGRES)
#define AWAITED(db) (VOTES(db) && vote[db] == Nothing)
#define SOME_VOTE(fate) (vote[0] == fate || vote[1] == fate)
#define ALL_SETTLED (settled[0] && settled[1])
#define FINISHED(entry) (entry == CommitFinished || entry == AbortFinished)

proctype Arbiter() {
  mtype message;
  do
  :: d_step { session ? message -> hear(message); message = 0 }
  :: d_step { session_open -> close_session() }
  :: d_step { vote_in_flight -> vote_in_flight = false; voted = (phase == Open) }
  :: d_step {
       RULE(take_over) && (phase == Open || phase == Preparing || phase == Granted) -> interrupt()
     }
  :: d_step {
       phase == Preparing && asked && (DURABLE || !RULE(grant_waits_for_intent)) ->
       if
       :: path == LastResource -> phase = Granted; last_resource_granted = true
       :: else -> decide(Commit)
       fi
     }
  :: d_step {
       phase == Weighing && (SOME_VOTE(Committed) || (!AWAITED(0) && !AWAITED(1))) ->
       decide_durably((SOME_VOTE(RolledBack) && !SOME_VOTE(Committed) -> Abort : Commit), true)
     }
  :: d_step { phase == Deciding && DURABLE -> decide(decision) }
  :: d_step {
       phase == Decided && ALL_SETTLED && !FINISHED(record) ->
       record = (decision == Commit -> CommitFinished : AbortFinished)
     }
  :: d_step {
       phase == Decided && FINISHED(record) && DURABLE && !(begun && session_open) -> forget()
     }
  :: d_step {
       (witness[0] || witness[1]) &&
       (log == CommitFinished || (ALL_SETTLED && !RULE(prune_after_finished_record))) ->
       witness[0] = false; witness[1] = false
     }
  od
}

proctype Disk() {
  do
  :: d_step { !DURABLE -> log = record }
  od
}

#define MAY_BE_LIVE (phase != NotLive || (session_open && !begun && RULE(unread_begin_is_live)))

/* A listing may be of any age by the time it is used. */
proctype Scanner() {
  do
  :: d_step {
       RULE(scan) && scanner == Idle && (branch[0] == Prepared || branch[1] == Prepared) ->
       scanner = SawPrepared
     }
  :: d_step { scanner == SawPrepared && !MAY_BE_LIVE -> scanner = SawNotLive }
  :: d_step {
       scanner == SawNotLive && phase == NotLive ->
       scanner = Idle;
       if
       :: log != CommitFinished -> decide(Abort)
       :: else
       fi
     }

  /* The same two reads the other way round. */
  :: d_step {
       !RULE(live_before_log) && scanner == SawPrepared && log == Nothing -> scanner = SawNoRecord
     }
  :: d_step { scanner == SawNoRecord && !MAY_BE_LIVE -> scanner = Idle; decide(Abort) }
  od
}

inline found(db, fate) {
  settler[db] = Idle;
  if
  :: phase == Weighing -> vote[db] = fate
  :: phase == Decided ->
     settled[db] = true;
     said_mixed = said_mixed || (fate == Committed) != (decision == Commit)
  :: else
  fi
}

#define TO_WEIGH(db) (phase == Weighing && AWAITED(db))
#define TO_FINISH(db) (phase == Decided && !settled[db])

/* The reads go owner, list, witness. Ending the owner's connection is what fences a branch. */
proctype Settler(bit db) {
  do
  :: d_step {
       settler[db] == Idle && (TO_WEIGH(db) || TO_FINISH(db)) ->
       if
       :: TO_WEIGH(db) && branch[db] == Prepared -> found(db, Prepared)
       :: else ->
          if
          :: RULE(owner_goes_first) -> disconnect(db)
          :: else
          fi;
          settler[db] = SawNoOwner
       fi
     }
  :: d_step {
       settler[db] == SawNoOwner ->
       settler[db] = SawList;
       if
       :: branch[db] == Prepared && phase == Decided ->
          finish(db, decision);
          if
          :: !RULE(only_the_witness_proves) ->
             found(db, (decision == Commit -> Committed : RolledBack))
          :: else
          fi
       :: else
       fi
     }
  :: d_step {
       settler[db] == SawList ->
       if
       :: witness[db] -> found(db, Committed)
       :: branch[db] == Prepared -> settler[db] = Idle  /* the witness is locked: try again */
       :: branch[db] == Hidden -> restart_mariadb()     /* by the operator, on request */
       :: else -> found(db, RolledBack)
       fi
     }
  od
}
