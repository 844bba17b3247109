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

proctype Client() provided (client_alive) {
  mtype outcome;

  tell(Begin);
  if
  :: path != Classic -> tell(Intent)
  :: else
  fi;
  send(MARIADB, Prepare);
  if
  :: path != LastResource -> send(POSTGRES, Prepare)
  :: else
  fi;

  /* The votes. */
  if
  :: reply[MARIADB] == Yes && (reply[POSTGRES] == Yes || path == LastResource) -> tell(Ask)
  :: reply[MARIADB] == No || reply[POSTGRES] == No -> goto roll_back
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
  send_if_idle(MARIADB, outcome);
  tell((outcome == Commit -> ReleaseCommitted : ReleaseRolledBack));
done:
  skip
}
