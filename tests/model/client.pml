/* tests/model/client.pml: xa/committer.cpp. Each `:: true` is a wait that the client gives up. */

bool client_alive = true;

inline tell(message) {
  atomic {
    if
    :: session_open -> session ! message
    :: else
    fi
  }
}

inline send(db, what) {
  d_step { reply[db] = Nothing; statement[db] = (connected[db] -> what : Nothing) }
}

/* A connection whose statement has not been answered is closed, not used again. */
inline send_if_idle(db, what) {
  atomic {
    if
    :: statement[db] == Nothing -> send(db, what)
    :: else
    fi
  }
}

/* Of a joiner's branch, the seal is all that the client sees. */
#define MARIADB_SAID(answer) ((JOINED -> Yes : reply[MARIADB]) == answer)

proctype Client() provided (client_alive) {
  mtype outcome;

  tell(Begin);
#if JOINED
  tell(Seal);
  if
  :: sealed
  :: true -> goto roll_back
  :: true -> goto done
  :: !RULE(shared_commit_needs_seal) -> send(POSTGRES, Commit); goto done
  fi;
#endif
  if
  :: path != Classic -> tell(Intent)
  :: else
  fi;
#if !JOINED
  send(MARIADB, Prepare);
#endif
  if
  :: path != LastResource -> send(POSTGRES, Prepare)
  :: else
  fi;

  /* The votes. */
  if
  :: MARIADB_SAID(Yes) && (reply[POSTGRES] == Yes || path == LastResource) -> tell(Ask)
  :: MARIADB_SAID(No) || reply[POSTGRES] == No -> goto roll_back
  :: path != Overlapped || !RULE(lost_vote_is_no_refusal) -> goto roll_back
  :: path == Overlapped -> tell(Veto); goto await_word
  fi;

  if
  :: path == LastResource ->
     if
     :: last_resource_granted || !RULE(last_resource_waits_for_grant) -> send(POSTGRES, Commit)
     :: true -> goto roll_back  /* nobody else can commit the last resource */
     fi;
     if
     :: reply[POSTGRES] == Yes -> goto commit
     :: reply[POSTGRES] == No -> goto roll_back
     :: true -> tell(Veto)
     fi
  :: else
  fi;

await_word:
  if
  :: said_committed -> goto commit
  :: said_rolled_back || !RULE(silence_is_no_abort) -> goto roll_back
  :: true -> goto done  /* the outcome is unknown */
  fi;

commit:
  outcome = Commit;
  goto finish_branches;
roll_back:
  outcome = Abort;
finish_branches:
  atomic { say(outcome) };
  send_if_idle(POSTGRES, outcome);
#if !JOINED
  send_if_idle(MARIADB, outcome);
#endif
  tell((outcome == Commit -> ReleaseCommitted : ReleaseRolledBack));
done:
  skip
}
