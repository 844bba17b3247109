/* tests/model/rules.pml: the rules that the promises rest on. -DWITHOUT=name takes one out. Each has
 * a test, which does so on the path that its comment names and expects the check to fail. */

mtype = {
  /* Classic: a client that has asked rolls back only on the daemon's word. */
  silence_is_no_abort,
  /* Overlapped: after an intent, only a definite no lets the client roll back unasked. */
  lost_vote_is_no_refusal,
  /* LastResource: the client commits the last resource only with leave. */
  last_resource_waits_for_grant,

  /* JoinedClassic: a joiner that has voted rolls back only on the daemon's word. */
  a_vote_binds,
  /* JoinedClassic: once a token is out, even a lone writer does not commit by itself. */
  shared_commit_needs_seal,
  /* JoinedOverlapped: the commit goes on only if every joiner has voted. */
  seal_needs_every_vote,

  /* Classic: without an intent, a commit is durable before it is granted. */
  commit_waits_for_record,
  /* Overlapped: an intent is durable before anything is granted on it. */
  grant_waits_for_intent,
  /* Overlapped: with an intent, an abort is durable before it is acted on. */
  abort_waits_for_record,
  /* Overlapped: after a restart, only evidence settles an intent. */
  inherited_intent_is_weighed,
  /* LastResource: after the grant, a timeout cannot simply abort. */
  granted_last_resource_is_weighed,
  /* Classic: the daemon ends a transaction whose client is gone or late. */
  take_over,
  /* Classic: a witness stays until the log says that every branch is finished. */
  prune_after_finished_record,

  /* LastResource: a missing branch means nothing while a connection still has it. */
  owner_goes_first,
  /* Classic: "OK" does not show that a branch is finished. */
  only_the_witness_proves,

  /* Classic: the daemon looks for prepared branches that it does not know of. */
  scan,
  /* Classic: the scanner reads prepared branches, then live transactions, then the log. */
  live_before_log,
  /* Classic: an open session may yet announce the transaction. */
  unread_begin_is_live,

  /* DeposedClassic: every write to the log is conditional on the lead. */
  only_the_leader_writes,
  /* DeposedClassic: a new leader ends the old one's connection before it acts on a database. */
  successor_takes_the_lock,
  /* DeposedOnePhase: a daemon that finds a later stamp in a database does nothing there. */
  later_stamp_keeps_out,
  /* DeposedOnePhase: a daemon sweeps nothing until it has been admitted under every resource. */
  sweep_waits_for_every_lock,
  /* DeposedOnePhase: the sweep leaves the witnesses of later incarnations. */
  sweep_spares_successors
}

/* A flaw shows with fewer crashes than the proof allows, and is then found much sooner. */
#ifdef WITHOUT
#define RULE(name) (name != WITHOUT)
#define DAEMON_CRASHES (1 - DEPOSED)
#define DATABASE_CRASHES 0
#else
#define RULE(name) true
#define DAEMON_CRASHES (DEPOSED -> 0 : 2 - JOINED)
#define DATABASE_CRASHES (DEPOSED -> 0 : 1 - JOINED)
#endif
