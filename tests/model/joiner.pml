/* tests/model/joiner.pml: the joiner of xa/committer_joins.cpp. It has MariaDB's branch. Each
 * `:: true` is a point at which it dies or gives up. */

inline conclude(outcome) {
  say(outcome);
  send_if_idle(MARIADB, outcome)
}

proctype Joiner() {
  if
  :: atomic { daemon[0].phase == Open -> send(MARIADB, Prepare) }  /* its Join is acknowledged */
  :: true -> goto gone
  fi;
  if
  :: atomic { reply[MARIADB] == Yes -> vote_in_flight = true }
  :: atomic { conclude(Abort); goto gone }  /* it fails, or cannot send its vote */
  :: true -> goto gone
  fi;
  if
  :: atomic { said_committed -> conclude(Commit) }
  :: atomic { said_rolled_back || !RULE(a_vote_binds) -> conclude(Abort) }
  :: true
  fi;
gone:
  skip
}
