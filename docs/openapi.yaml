# Made from tmd/api/api.proto by tests/unit/openapi_test.cpp.
openapi: 3.1.0
info:
  title: tmd
  version: "1"
  description: Transactions on the caller's own database connections. http.md explains the steps.
paths:
  /v1/begin:
    post:
      operationId: begin
      description: "Begins a transaction."
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/BeginRequest"}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: "#/components/schemas/Step"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/join:
    post:
      operationId: join
      description: "Takes part in a transaction that another process began."
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/JoinRequest"}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: "#/components/schemas/Step"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/enlist:
    post:
      operationId: enlist
      description: "In the state OPEN, adds connections."
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/EnlistRequest"}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: "#/components/schemas/Step"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/results:
    post:
      operationId: results
      description: "In the state RUN, tells what the statements gave."
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ResultsRequest"}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: "#/components/schemas/Step"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/commit:
    post:
      operationId: commit
      description: "In the state OPEN, commits for all processes. Not for a joiner."
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/CommitRequest"}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: "#/components/schemas/Step"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/prepare:
    post:
      operationId: prepare
      description: "In the state OPEN, prepares a joiner's branches and votes."
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Turn"}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: "#/components/schemas/Step"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/wait:
    post:
      operationId: wait
      description: "In the state PREPARED, waits until there is an outcome."
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Turn"}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: "#/components/schemas/Step"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/rollback:
    post:
      operationId: rollback
      description: "In the state OPEN, rolls the whole transaction back."
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/RollbackRequest"}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: "#/components/schemas/Step"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/renew:
    post:
      operationId: renew
      description: "In any state, starts the lease anew."
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Lease"}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: "#/components/schemas/Nothing"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/leave:
    post:
      operationId: leave
      description: "In any state, ends the lease now. Close the connections first."
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Lease"}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: "#/components/schemas/Nothing"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/outcome:
    post:
      operationId: outcome
      description: "Tells what became of a transaction."
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Inquire"}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: "#/components/schemas/Transaction"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/startSaga:
    post:
      operationId: startSaga
      description: "Starts a saga, once for each key."
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SagaStart"}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: "#/components/schemas/Saga"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/saga:
    post:
      operationId: saga
      description: "Tells how a saga stands."
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SagaQuery"}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: "#/components/schemas/Saga"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/status:
    post:
      operationId: status
      description: "For admins: the health of the daemon and its resources."
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/StatusRequest"}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/list:
    post:
      operationId: list
      description: "For admins: the transactions that are in progress, pending or mixed."
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ListRequest"}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: "#/components/schemas/Listing"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/operation:
    post:
      operationId: operation
      description: "For admins: commits, aborts, forgets, accepts or drains. The action must be given."
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Operation"}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: "#/components/schemas/Ruling"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/recover:
    post:
      operationId: recover
      description: "For admins: scans every database and retries every branch now."
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/RecoverRequest"}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/audit:
    post:
      operationId: audit
      description: "For admins: a page of the audit trail."
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/AuditRequest"}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: "#/components/schemas/AuditPage"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/inspection:
    post:
      operationId: inspection
      description: "For admins: locks and waits in the databases, or a check of their settings."
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/InspectionRequest"}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: "#/components/schemas/Inspection"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/restorePoint:
    post:
      operationId: restorePoint
      description: "For admins: marks a point to which all databases can be recovered together."
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/RestorePointRequest"}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: "#/components/schemas/RestorePoint"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/listSagas:
    post:
      operationId: listSagas
      description: "For admins: a page of sagas."
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SagaListRequest"}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: "#/components/schemas/SagaListing"}}}
        default: {$ref: "#/components/responses/Error"}
components:
  responses:
    Error:
      description: Refused, and nothing has changed.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
  schemas:
    AuditPage:
      type: object
      description: "Text is sent as the log holds it, UTF-8 or not, because the hashes are of those bytes."
      properties:
        entries: {type: array, items: {$ref: "#/components/schemas/AuditPage.Entry"}}
        length: {type: string, format: uint64, description: "The end of the whole trail, read together with the entries."}
        head: {type: string, contentEncoding: base64}
    AuditPage.Entry:
      type: object
      properties:
        sequence: {type: string, format: uint64}
        time: {type: string, format: int64}
        actor: {type: string, contentEncoding: base64}
        action: {type: string, contentEncoding: base64}
        subject: {type: string, contentEncoding: base64}
        reason: {type: string, contentEncoding: base64}
        result: {type: string, contentEncoding: base64}
        hash: {type: string, contentEncoding: base64}
    AuditRequest:
      type: object
      properties:
        after: {type: string, format: uint64, description: "a sequence; 0 for the start"}
        limit: {type: integer, minimum: 0, description: "at most 1000; a shorter page is the last"}
    BeginRequest:
      type: object
      properties:
        key: {type: string, description: "names the lease: new, random, and 32 to 128 characters long, such as a UUID"}
        enlist: {type: array, items: {$ref: "#/components/schemas/Enlistment"}}
        options: {$ref: "#/components/schemas/Options"}
        timeout_ms: {type: integer, minimum: 0, description: "from now to the decision; 60000 by default"}
    Branch:
      type: object
      properties:
        number: {type: integer, minimum: 0}
        resource: {type: string}
        read_only: {type: boolean}
        witnessed: {type: boolean}
        state: {$ref: "#/components/schemas/Branch.State"}
        note: {type: string}
        last_resource: {type: boolean}
        forced: {type: string, description: "\"commit\" or \"abort\", if an operator has overridden the decision"}
    Branch.State:
      type: string
      enum:
        - OPEN
        - PENDING
        - REPORTED
        - RETURNED
        - DONE
        - UNVERIFIED
        - DAMAGED
    CommitRequest:
      type: object
      properties:
        key: {type: string}
        step: {type: integer, minimum: 0, description: "from the last Step"}
        joins: {type: integer, minimum: 0, description: "roll back unless there were exactly so many, in all processes"}
        id: {type: string, description: "from the last Step"}
        head_start: {type: boolean, description: "the caller has begun the tasks that the last Step had for that"}
    DatabaseError:
      type: object
      description: "With neither a state nor a code, it says that the connection is lost."
      properties:
        sqlstate: {type: string, description: "only if the server sent it"}
        code: {type: integer, description: "MySQL's error number"}
        message: {type: string}
    Diagnosis:
      type: object
      properties:
        subject: {type: string}
        grade: {$ref: "#/components/schemas/Diagnosis.Grade"}
        finding: {type: string}
        cost: {type: string}
        remedy: {type: string}
    Diagnosis.Grade:
      type: string
      enum:
        - OK
        - NOTE
        - WARNING
        - FAULT
    Dialect:
      type: string
      enum:
        - POSTGRESQL
        - MYSQL
        - XOPEN
    Ending:
      type: object
      properties:
        outcome: {$ref: "#/components/schemas/Outcome"}
        reason: {type: string}
        resource: {type: string, description: "that caused a rollback"}
        error: {$ref: "#/components/schemas/DatabaseError", description: "of that resource"}
        retryable: {type: boolean, description: "the same work may well succeed if it is run again"}
        pending: {type: array, items: {type: string}, description: "resources where a commit is not known to be visible yet"}
        damaged: {type: array, items: {type: string}, description: "resources where it ended the wrong way"}
    EnlistRequest:
      type: object
      properties:
        key: {type: string}
        step: {type: integer, minimum: 0, description: "from the last Step"}
        enlist: {type: array, items: {$ref: "#/components/schemas/Enlistment"}}
        id: {type: string, description: "from the last Step"}
    Enlistment:
      type: object
      description: "An idle connection of the caller's. They are numbered from 0 in the order of their enlistment."
      properties:
        resource: {type: string}
        read_only: {type: boolean}
        isolation: {$ref: "#/components/schemas/Enlistment.Isolation"}
    Enlistment.Isolation:
      type: string
      enum:
        - DEFAULT
        - READ_COMMITTED
        - REPEATABLE_READ
        - SERIALIZABLE
    Error:
      type: object
      description: "The body of every response whose status is not 200."
      properties:
        error: {type: string}
        hint: {type: string}
    Inquire:
      type: object
      properties:
        id: {type: string}
    Inspection:
      type: object
      properties:
        databases: {type: array, items: {$ref: "#/components/schemas/Inspection.Database"}}
        deadlocks: {type: array, items: {$ref: "#/components/schemas/Inspection.Deadlock"}, description: "across databases: a standing one, and the latest broken"}
    Inspection.Database:
      type: object
      properties:
        resource: {type: string}
        trouble: {type: string, description: "why it could not be read; then nothing else is set"}
        parties: {type: array, items: {$ref: "#/components/schemas/Party"}}
        blind_spots: {type: array, items: {type: string}}
        checks: {type: array, items: {$ref: "#/components/schemas/Diagnosis"}}
    Inspection.Deadlock:
      type: object
      properties:
        cycle: {type: string}
        victim: {type: string, description: "empty if the cycle still stood when the databases were read"}
        age_ms: {type: string, format: int64, description: "since the victim was chosen"}
    InspectionRequest:
      type: object
      properties:
        subject: {$ref: "#/components/schemas/InspectionRequest.Subject"}
    InspectionRequest.Subject:
      type: string
      enum:
        - ACTIVITY  # fills parties and blind_spots
        - CHECKUP  # fills checks
    JoinRequest:
      type: object
      properties:
        key: {type: string, description: "as for a begin"}
        enlist: {type: array, items: {$ref: "#/components/schemas/Enlistment"}}
        options: {$ref: "#/components/schemas/Options"}
        token: {type: string}
    Lease:
      type: object
      properties:
        key: {type: string}
    ListRequest:
      type: object
    Listing:
      type: object
      properties:
        now: {type: string, format: int64}
        transactions: {type: array, items: {$ref: "#/components/schemas/Transaction"}, description: "in progress, pending or mixed; oldest first"}
        unclaimed: {type: array, items: {$ref: "#/components/schemas/Listing.Unclaimed"}}
    Listing.Unclaimed:
      type: object
      description: "A prepared branch that tmd leaves alone."
      properties:
        resource: {type: string}
        name: {type: string}
        reason: {type: string}
    Nothing:
      type: object
    Operation:
      type: object
      properties:
        action: {$ref: "#/components/schemas/Operation.Action"}
        target: {type: string, description: "a transaction, a branch, a gid or XID, or a resource"}
        resource: {type: string, description: "picks among foreign branches with one name"}
        reason: {type: string}
        force: {type: boolean}
        preview: {type: boolean, description: "only say what would happen"}
        consequence: {type: string, description: "from the preview; if not empty, refuse unless it still holds"}
        result: {type: string, description: "for SKIP_SAGA: the result of the action, as JSON text"}
    Operation.Action:
      type: string
      enum:
        - COMMIT
        - ABORT
        - FORGET
        - ACCEPT_DATABASE
        - ACCEPT_LOG
        - DRAIN
        - UNDRAIN
        - HAND_OVER
        - RETRY_SAGA  # for these four the target is NAME/KEY
        - SKIP_SAGA
        - ABORT_SAGA
        - DENY_SAGA_ACTION  # it is turning back, and its action in doubt has no effect
        - RETRY_MESSAGE  # for these two the target is ROUTE/ID, or ROUTE/* for all that are parked
        - DISCARD_MESSAGE
    Options:
      type: object
      properties:
        application: {type: string, description: "shown to operators"}
        lease_ms: {type: integer, minimum: 0, description: "how long the caller may stay silent; 10000 by default, 60000 at most"}
        patience_ms: {type: integer, minimum: 0, description: "how long tmd waits for a database that is down; 10000 by default"}
    Outcome:
      type: string
      enum:
        - UNKNOWN
        - IN_PROGRESS
        - COMMITTED
        - ROLLED_BACK
        - MIXED
    Party:
      type: object
      description: "A transaction in one database, whoever runs it."
      properties:
        key: {type: string, description: "unique within its database and this answer"}
        branch: {type: string, description: "its name as in a Listing, if it is known to be a branch"}
        prepared: {type: boolean}
        connection: {type: string, description: "the server's number for it; empty if none has the transaction"}
        account: {type: string}
        application: {type: string}
        host: {type: string}
        state: {type: string}
        age_ms: {type: string, format: int64, description: "since it began; on PostgreSQL, since it prepared if it has"}
        locks: {type: array, items: {$ref: "#/components/schemas/Party.Lock"}}
        more_locks: {type: boolean, description: "it may hold locks that the server does not show"}
        wanted: {$ref: "#/components/schemas/Party.Lock", description: "set while it waits"}
        waited_ms: {type: string, format: int64}
        blocked_by: {type: array, items: {type: string}, description: "keys"}
        why: {type: string}
        next: {type: string, description: "the safe thing to do"}
    Party.Lock:
      type: object
      properties:
        schema: {type: string, description: "these two are empty unless the server names a table"}
        table: {type: string}
        mode: {type: string}
    RecoverRequest:
      type: object
      description: "Scan every database and retry every branch now."
    RestorePoint:
      type: object
      description: "Positions in the databases' own logs that belong together."
      properties:
        name: {type: string}
        refusal: {type: string, description: "empty if it was made"}
        positions: {type: object, additionalProperties: {type: string}, description: "by resource: an LSN, or a binary log's FILE:OFFSET"}
    RestorePointRequest:
      type: object
      properties:
        name: {type: string}
        resources: {type: array, items: {type: string}, description: "none for all"}
        reason: {type: string}
    Result:
      type: object
      description: "Of one statement."
      properties:
        tag: {type: string, description: "PostgreSQL's command tag, or as much of its start as the driver tells"}
        rows: {type: array, items: {type: array}, description: "each an array of strings, numbers and nulls"}
        error: {$ref: "#/components/schemas/DatabaseError"}
    ResultsRequest:
      type: object
      properties:
        key: {type: string}
        step: {type: integer, minimum: 0, description: "from the last Step"}
        tasks: {type: array, items: {$ref: "#/components/schemas/TaskResults"}, description: "in the order of its tasks"}
        id: {type: string, description: "from the last Step"}
    RollbackRequest:
      type: object
      properties:
        key: {type: string}
        step: {type: integer, minimum: 0, description: "from the last Step"}
        reason: {type: string}
        id: {type: string, description: "from the last Step"}
    Ruling:
      type: object
      properties:
        refusal: {type: string, description: "empty if it was done, or could be"}
        consequence: {type: string}
        needs_force: {type: boolean}
    Saga:
      type: object
      properties:
        name: {type: string}
        key: {type: string}
        id: {type: string, description: "starts each of its idempotency keys"}
        state: {$ref: "#/components/schemas/Saga.State"}
        reason: {type: string, description: "why it turned back"}
        results: {type: object, description: "by step"}
        started: {type: string, format: int64}
        finished: {type: string, format: int64}
        deadline: {type: string, format: int64}
        step: {type: string, description: "this and the next four are about the call that it is at"}
        call: {type: string}
        attempts: {type: integer, minimum: 0, description: "that have failed"}
        trouble: {type: string}
        next_attempt: {type: string, format: int64}
        existed: {type: boolean, description: "in answer to a start: an earlier one had this key"}
        input: {type: object}
        timeline: {type: array, items: {$ref: "#/components/schemas/Saga.Event"}}
        client: {type: string, description: "who started it; comes with the timeline"}
    Saga.Event:
      type: object
      properties:
        time: {type: string, format: int64, description: "of the last one, if it stands for several"}
        step: {type: string}
        call: {type: string, description: "\"action\", \"compensation\", \"confirm\" or \"fence\""}
        what: {type: string}
        detail: {type: string}
        count: {type: integer, minimum: 0}
    Saga.State:
      type: string
      enum:
        - RUNNING
        - COMPENSATING
        - PARKED  # it waits for an operator
        - COMPLETED
        - COMPENSATED
    SagaCounts:
      type: object
      properties:
        running: {type: string, format: uint64}
        compensating: {type: string, format: uint64}
        parked: {type: string, format: uint64}
    SagaListRequest:
      type: object
      properties:
        name: {type: string, description: "empty for all"}
        states: {type: array, items: {$ref: "#/components/schemas/Saga.State"}, description: "none for those that have not ended"}
        after: {type: string, description: "from the last page"}
    SagaListing:
      type: object
      description: "Those that have not ended come first, by name and key, and then the others as they ended."
      properties:
        now: {type: string, format: int64}
        sagas: {type: array, items: {$ref: "#/components/schemas/Saga"}, description: "without their results"}
        next: {type: string, description: "empty on the last page"}
    SagaQuery:
      type: object
      properties:
        name: {type: string}
        key: {type: string}
        wait_ms: {type: integer, minimum: 0, description: "as for a start"}
        timeline: {type: boolean, description: "also give the input and the timeline"}
    SagaStart:
      type: object
      description: "Answered once the start is durable. It is safe to repeat."
      properties:
        name: {type: string}
        key: {type: string}
        input: {type: object}
        wait_ms: {type: integer, minimum: 0, description: "also wait so long for it to end or be parked; 60000 at most"}
    Status:
      type: object
      properties:
        version: {type: string}
        log: {type: string}
        incarnation: {type: integer, minimum: 0}
        started: {type: string, format: int64}
        now: {type: string, format: int64}
        log_trouble: {type: string, description: "empty while the log works and is trusted"}
        sessions: {type: string, format: uint64}
        in_progress: {type: string, format: uint64}
        pending: {type: string, format: uint64, description: "decided, with a branch that may still hold locks"}
        mixed: {type: string, format: uint64}
        unclaimed: {type: string, format: uint64}
        committed: {type: string, format: uint64, description: "these two count from the daemon's start"}
        rolled_back: {type: string, format: uint64}
        resources: {type: array, items: {$ref: "#/components/schemas/Status.Resource"}}
        group: {$ref: "#/components/schemas/Status.Group"}
        sagas: {$ref: "#/components/schemas/SagaCounts", description: "only if there are any, in the config or in the log"}
    Status.Group:
      type: object
      description: "Only with etcd. A standby gives nothing but this, its version and the time."
      properties:
        name: {type: string, description: "of the daemon that answers"}
        standby: {type: boolean}
        members: {type: array, items: {$ref: "#/components/schemas/Status.Group.Member"}}
        trouble: {type: string}
    Status.Group.Member:
      type: object
      properties:
        name: {type: string}
        version: {type: string}
        leader: {type: boolean}
        lease: {type: string, format: int64, description: "tells apart members with one name, and one member's terms"}
    Status.Resource:
      type: object
      properties:
        name: {type: string}
        dialect: {$ref: "#/components/schemas/Dialect"}
        health: {$ref: "#/components/schemas/Status.Resource.Health"}
        trouble: {type: string}
        last_scan: {type: string, format: int64}
        pending_branches: {type: string, format: uint64}
        draining: {type: boolean}
        transactions: {type: string, format: uint64, description: "that use it, or began before it was drained"}
    Status.Resource.Health:
      type: string
      enum:
        - CONNECTING
        - READY
        - UNREACHABLE
        - REFUSED
    StatusRequest:
      type: object
    Step:
      type: object
      description: "What the caller does next."
      properties:
        state: {$ref: "#/components/schemas/Step.State"}
        step: {type: integer, minimum: 0}
        close: {type: array, items: {type: integer, minimum: 0}, description: "in any state, close these connections first"}
        tasks: {type: array, items: {$ref: "#/components/schemas/Task"}}
        timeout_ms: {type: integer, minimum: 0, description: "a task that takes longer may be reported as lost"}
        id: {type: string}
        token: {type: string, description: "in the state OPEN; it lets whoever holds it join"}
        ending: {$ref: "#/components/schemas/Ending", description: "in the state ENDED"}
        refusal: {type: string, description: "in the state REFUSED"}
        head_start: {type: array, items: {$ref: "#/components/schemas/Task"}, description: "in the state OPEN: tasks that may begin as the commit is sent"}
        foreseen: {$ref: "#/components/schemas/Ending", description: "in the state RUN: it stands if every task succeeds"}
    Step.State:
      type: string
      enum:
        - RUN  # run the tasks, all at once, and send their results
        - OPEN  # the connections are the application's to work on
        - PREPARED  # answer the initiator, and wait
        - ENDED  # there is an outcome, and the connections that were not closed are idle
        - REFUSED  # the join was refused, and nothing was started
    Task:
      type: object
      description: "Statements to run in order, as plain text, on one connection."
      properties:
        connection: {type: integer, minimum: 0}
        statements: {type: array, items: {type: string}}
        stop_at_error: {type: boolean}
        proof: {type: string, description: "if not empty, it has succeeded only if this is its last statement's first value"}
    TaskResults:
      type: object
      description: "Of one Task. After an error, the results of the other statements may be missing."
      properties:
        results: {type: array, items: {$ref: "#/components/schemas/Result"}}
    Transaction:
      type: object
      properties:
        id: {type: string}
        outcome: {$ref: "#/components/schemas/Outcome"}
        reason: {type: string}
        client: {type: string}
        branches: {type: array, items: {$ref: "#/components/schemas/Branch"}}
        victim: {type: boolean, description: "of a deadlock; told only while the transaction is live"}
    Turn:
      type: object
      properties:
        key: {type: string}
        step: {type: integer, minimum: 0, description: "from the last Step"}
        id: {type: string, description: "from the last Step"}
