-- What a transform, a split or `request` made of a delivery.
ALTER TABLE shapes RENAME TO overrides;
ALTER TABLE deliveries RENAME COLUMN shaped TO overridden;

-- Each writer makes only the IDs that leave its number as the remainder, so no two make the same.
-- A node holds one range while it lives. Range 0 is for the transactions that run one at a time.
CREATE TABLE id_ranges (
    number  bigint PRIMARY KEY,
    node    bigint NOT NULL, -- 0 while it is free
    last_id bigint NOT NULL  -- its holder will commit no ID at or below this one
);
INSERT INTO id_ranges (number, node, last_id)
WITH RECURSIVE numbers (number) AS (SELECT 0 UNION ALL SELECT number + 1 FROM numbers WHERE number < 15)
SELECT number, 0, last_id FROM numbers, writer;
DROP TABLE writer;

DROP TABLE nodes;
CREATE TABLE nodes (
    id          bigint PRIMARY KEY,
    name        text NOT NULL, -- River's client ID, new at each start
    version     text NOT NULL,
    rules_hash  text NOT NULL,
    started_at  bigint NOT NULL,
    seen_at     bigint NOT NULL,
    round_trip  bigint NOT NULL, -- to the database
    slow        boolean NOT NULL,
    clock_ahead bigint NOT NULL  -- of the database's clock, after that has stepped
);

-- The deliveries that have not ended. Where a column is in both tables, this one has its present value.
CREATE TABLE pending (
    id           bigint PRIMARY KEY,
    destination  text NOT NULL,
    event        bigint NOT NULL,
    order_key    text NOT NULL,
    attempts     bigint NOT NULL,
    tries        bigint NOT NULL,
    generation   bigint NOT NULL,
    hurried      boolean NOT NULL,
    stage        bigint NOT NULL, -- 1 ready, 2 bulk, 3 blocked, 4 running, 5 retrying, 6 incoming
    due_at       bigint NOT NULL,
    job          bigint NOT NULL,
    node         bigint NOT NULL,
    crashes      bigint NOT NULL,
    leased_until bigint NOT NULL
);
-- The attempts that were under way belong to a node that is gone, and are taken over as after a crash.
INSERT INTO pending
SELECT id, destination, event, order_key, attempts, tries, generation, hurried, stage, due_at, 0, CASE WHEN stage = 4 THEN -1 ELSE 0 END, 0, 0
FROM deliveries WHERE stage > 0;
DROP INDEX deliveries_queue;
DROP INDEX deliveries_to_hurry;
DROP INDEX deliveries_blocked;
-- Every row has a stage above 0. The condition keeps look-ups by ID off this index: PostgreSQL would
-- choose it for them while its statistics say that the table is empty, and then read all of it each time.
CREATE INDEX pending_queue ON pending (destination, stage, due_at, id) /* postgres: WHERE stage > 0 */;
CREATE INDEX pending_to_hurry ON pending (destination, due_at) WHERE tries > 0 AND stage IN (1, 2, 5) AND NOT hurried;
CREATE INDEX pending_blocked ON pending (order_key, event, id) WHERE stage = 3;

-- A row of deliveries says how the delivery ended. While it is pending, the row is as the success of a first attempt would leave it.
ALTER TABLE deliveries RENAME COLUMN status TO ending;
-- To drop a column, SQLite rewrites every row. These two are 0 in all that have ended, so they serve as the new ones.
ALTER TABLE deliveries RENAME COLUMN stage TO replays;
ALTER TABLE deliveries RENAME COLUMN due_at TO claimed_until;
ALTER TABLE deliveries ADD COLUMN code text NOT NULL DEFAULT '';
ALTER TABLE deliveries ADD COLUMN replaces text NOT NULL DEFAULT '';

UPDATE deliveries SET
    replays = CASE WHEN attempts > tries THEN 1 ELSE 0 END,
    claimed_until = 0,
    code = CASE
        WHEN reason = '' THEN ''
        WHEN reason LIKE 'replaced by %' THEN 'replaced'
        WHEN reason LIKE 'withdrawn: %' THEN 'withdrawn'
        WHEN reason = 'the payload was erased' THEN 'erased'
        WHEN ending = 'discarded' THEN 'discarded'
        WHEN unevaluated AND ending = 'failed' THEN 'rule_error'
        WHEN unevaluated THEN 'no_output'
        WHEN reason LIKE 'stale: %' THEN 'stale'
        WHEN reason LIKE 'debounced: %' THEN 'debounced'
        WHEN reason = 'the replay was cancelled' THEN 'replay_cancelled'
        WHEN reason LIKE 'answered %' THEN 'status_' || substr(reason, 10, 3)
        WHEN reason LIKE 'connection refused%' THEN 'connection_refused'
        WHEN reason LIKE 'cannot connect%' THEN 'no_connection'
        WHEN reason LIKE 'the name %' THEN 'no_such_host'
        WHEN reason LIKE 'timed out%' THEN 'timeout'
        ELSE 'other' END
WHERE reason <> '' OR attempts > tries OR replays > 0 OR claimed_until > 0;
UPDATE deliveries SET ending = 'delivered', attempts = 1, tries = 1, generation = 1, hurried = false WHERE ending = 'pending' AND ending <> 'delivered';

ALTER TABLE attempts ADD COLUMN code text NOT NULL DEFAULT '';
ALTER TABLE incidents ADD COLUMN code text NOT NULL DEFAULT '';
UPDATE incidents SET code = coalesce((SELECT code FROM deliveries WHERE id = incidents.example), '');

ALTER TABLE destinations RENAME COLUMN turn TO revision; -- new at each change, so that a node can tell whether its copy holds
ALTER TABLE destinations RENAME COLUMN next_deferred TO next_bulk;
ALTER TABLE destinations ADD COLUMN next_retrying bigint NOT NULL DEFAULT 0;
ALTER TABLE destinations ADD COLUMN incoming_after bigint NOT NULL DEFAULT 0; -- no incoming delivery has an ID at or below this
ALTER TABLE destinations ADD COLUMN owner bigint NOT NULL DEFAULT 0;
ALTER TABLE destinations ADD COLUMN owner_fitness bigint NOT NULL DEFAULT 0;
ALTER TABLE destinations ADD COLUMN runners text NOT NULL DEFAULT '';      -- NODE:COUNT for each node that has attempts under way
ALTER TABLE destinations ADD COLUMN paused_since bigint NOT NULL DEFAULT 0;
ALTER TABLE destinations ADD COLUMN recovered_at bigint NOT NULL DEFAULT 0;
ALTER TABLE destinations ADD COLUMN last_code text NOT NULL DEFAULT '';
UPDATE destinations SET last_code = coalesce((SELECT code FROM deliveries WHERE id = destinations.troubled_by), 'other') WHERE last_problem <> '';
UPDATE destinations SET runners = '-1:' || CAST(running AS text) WHERE running > 0;

-- A claim's hash may end in its event's fingerprint. The digest is of the payload, or 0 if that is not known.
ALTER TABLE claims ADD COLUMN digest bigint NOT NULL DEFAULT 0;
ALTER TABLE duplicates ADD COLUMN differs boolean; -- from the original's payload; null if that is not known
ALTER TABLE events ADD COLUMN unmatched boolean NOT NULL DEFAULT false;

-- The requests whose deferred events still wait for deliveries. The columns are the fields of store.Expansion.
CREATE TABLE expansions (
    request        bigint PRIMARY KEY,
    event          bigint NOT NULL, -- the first that waits, and within it the first delivery that is not stored
    at_rule        bigint NOT NULL,
    at_destination bigint NOT NULL,
    at_output      bigint NOT NULL,
    last_event     bigint NOT NULL,
    claimed_until  bigint NOT NULL,
    bulk           boolean NOT NULL,
    node           bigint NOT NULL,
    takeovers      bigint NOT NULL -- since the last step
);

-- While a request's events wait for their deliveries, no later event may start an ordered one to these destinations.
CREATE TABLE order_holds (
    request     bigint NOT NULL,
    destination text NOT NULL,
    event       bigint NOT NULL, -- the first that still waits
    PRIMARY KEY (request, destination)
) /* sqlite: WITHOUT ROWID */;

-- When the concern behind an incident was last seen to hold.
ALTER TABLE incidents ADD COLUMN seen_at bigint NOT NULL DEFAULT 0;

-- What a preview counted, which is all that an action confirmed by it may take. The ID is a hash of the content.
CREATE TABLE selections (
    id         bigint PRIMARY KEY,
    verb       text NOT NULL,
    rules_hash text NOT NULL,
    last_row   bigint NOT NULL,
    complete   boolean NOT NULL, -- all its parts are stored
    expires_at bigint NOT NULL
);
CREATE TABLE selection_parts (
    selection bigint NOT NULL,
    part      bigint NOT NULL,
    first_row bigint NOT NULL,
    last_row  bigint NOT NULL,
    entries   bytea NOT NULL, -- see store.SelectionEntry
    PRIMARY KEY (selection, part)
);
ALTER TABLE replays ADD COLUMN selection bigint NOT NULL DEFAULT 0;

-- An action belongs to no node. It gets a River job whenever due_at has passed, and each of its steps moves that on.
ALTER TABLE replays DROP COLUMN node;
ALTER TABLE replays ADD COLUMN due_at bigint NOT NULL DEFAULT 0;
ALTER TABLE replay_items ADD COLUMN code text NOT NULL DEFAULT '';
UPDATE replay_items SET code = CASE
    WHEN reason LIKE 'replaced by %' THEN 'replaced'
    WHEN reason LIKE 'withdrawn: %' THEN 'withdrawn'
    WHEN reason = 'the replay was cancelled' THEN 'replay_cancelled'
    WHEN status = 'discarded' THEN 'discarded'
    ELSE 'other' END
WHERE reason <> '';

ALTER TABLE claims ADD COLUMN erased boolean NOT NULL DEFAULT false; -- its event is, so a duplicate's payload is not stored either

-- How far each source with `recover` has come. The columns are the fields of store.Recovery.
CREATE TABLE recoveries (
    source   text PRIMARY KEY,
    revision bigint NOT NULL,
    due_at   bigint NOT NULL,
    state    bytea NOT NULL
);

-- The events that a provider lists and that have not arrived. The columns are the fields of store.MissingEvent.
CREATE TABLE missing_events (
    source      text NOT NULL,
    event_id    text NOT NULL,
    happened_at bigint NOT NULL,
    rank        bigint NOT NULL,
    ref         text NOT NULL,
    page        text NOT NULL,
    tries       bigint NOT NULL,
    due_at      bigint NOT NULL,
    expires_at  bigint NOT NULL,
    PRIMARY KEY (source, event_id)
) /* sqlite: WITHOUT ROWID */;
CREATE INDEX missing_events_in_order ON missing_events (source, happened_at, rank);

-- What replays and discards did to a delivery: see webhook.Step.
CREATE TABLE steps (
    delivery bigint NOT NULL,
    taken_at bigint NOT NULL,
    kind     text NOT NULL,
    PRIMARY KEY (delivery, taken_at, kind)
) /* sqlite: WITHOUT ROWID */;

-- Lists find the events that no rule took, the duplicates that may differ, and the failures that share a code.
UPDATE events SET unmatched = true WHERE NOT EXISTS (SELECT 1 FROM deliveries WHERE event = events.id);
CREATE INDEX events_unmatched ON events (id) WHERE unmatched;
CREATE INDEX duplicates_differing ON duplicates (request) WHERE differs IS NOT false;
DROP INDEX deliveries_by_cause;
CREATE INDEX deliveries_by_cause ON deliveries (unevaluated, destination, rule, code, reason, id) WHERE ending = 'failed';

-- An alert is worded from its code alone.
ALTER TABLE incidents DROP COLUMN reason;
ALTER TABLE incidents RENAME COLUMN untold TO unreported;

-- The columns are the fields of store.APIKey.
CREATE TABLE api_keys (
    id         bigint PRIMARY KEY,
    name       text NOT NULL UNIQUE,
    hash       bytea NOT NULL UNIQUE, -- of the token
    role       text NOT NULL,
    sources    text NOT NULL, -- a JSON array, or null for all
    created_by text NOT NULL,
    expires_at bigint NOT NULL
);
ALTER TABLE sign_ins ADD COLUMN actor bytea; -- JSON of auth.Actor; null for the admin token
ALTER TABLE sign_ins ADD COLUMN api_key bigint NOT NULL DEFAULT 0;
ALTER TABLE steps ADD COLUMN actor text NOT NULL DEFAULT '';

-- The columns are the fields of audit.Entry. Entries are few, so each way to filter them has an index.
CREATE TABLE audit (
    id      bigint PRIMARY KEY,
    actor   text NOT NULL,
    via     text NOT NULL,
    address text NOT NULL,
    action  text NOT NULL,
    target  text NOT NULL,
    detail  text NOT NULL,
    job     text NOT NULL,
    counts  text NOT NULL -- JSON
);
CREATE INDEX audit_by_action ON audit (action, id);
CREATE INDEX audit_by_actor ON audit (actor, id);
CREATE INDEX audit_by_actor_action ON audit (actor, action, id);
CREATE INDEX audit_by_target ON audit (target, id);
CREATE INDEX audit_by_target_action ON audit (target, action, id);
CREATE INDEX audit_by_target_actor ON audit (target, actor, id);
CREATE INDEX audit_by_target_actor_action ON audit (target, actor, action, id);

-- One row. It lists the IDs of the keys that stored values may need, with the one that is written with first.
CREATE TABLE encryption (
    id       bigint PRIMARY KEY,
    revision bigint NOT NULL,
    in_use   text NOT NULL -- 'none' stands for the values that are not encrypted
);
INSERT INTO encryption (id, revision, in_use) VALUES (1, 0, 'none');
ALTER TABLE nodes ADD COLUMN newest_key text NOT NULL DEFAULT 'none';
ALTER TABLE nodes ADD COLUMN writing_key text NOT NULL DEFAULT 'none';

-- The certificate for --domain, and how getting the next one goes. The columns are the fields of store.Certificate.
CREATE TABLE certificates (
    domain        text NOT NULL,
    directory     text NOT NULL,
    revision      bigint NOT NULL,
    chain         text NOT NULL,
    private_keys  bytea NOT NULL,
    challenge     text NOT NULL,
    due_at        bigint NOT NULL,
    earliest_at   bigint NOT NULL,
    failures      bigint NOT NULL,
    failing_since bigint NOT NULL,
    problem       text NOT NULL,
    PRIMARY KEY (domain, directory)
);

-- One row. The columns are the fields of store.Rekey.
CREATE TABLE rekey (
    id       bigint PRIMARY KEY,
    revision bigint NOT NULL,
    due_at   bigint NOT NULL,
    progress bytea
);
INSERT INTO rekey (id, revision, due_at) VALUES (1, 0, 0);

-- The replay that accepted the request late, which takes on its deliveries as they are made, and whether that was cancelled.
ALTER TABLE expansions ADD COLUMN replay bigint NOT NULL DEFAULT 0;
ALTER TABLE expansions ADD COLUMN cancelled boolean NOT NULL DEFAULT false;
