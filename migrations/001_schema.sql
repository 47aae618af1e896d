-- Times and durations are microseconds, with 0 for none.
-- IDs come from one sequence: see webhook.ID.
-- A comment that starts with a database's name is SQL for that database alone.

-- One row. Every write transaction takes its turn here.
CREATE TABLE writer (
    id      bigint PRIMARY KEY,
    turn    bigint NOT NULL,
    last_id bigint NOT NULL,
    forgot  bigint NOT NULL DEFAULT 0 -- the last turn that deleted a row of destinations
);
INSERT INTO writer (id, turn, last_id) VALUES (1, 0, 0);

CREATE TABLE requests (
    id          bigint PRIMARY KEY,
    source      text NOT NULL,
    status      text NOT NULL,
    reason      text NOT NULL,
    received_at bigint NOT NULL,
    method      text NOT NULL,
    size        bigint NOT NULL,
    proof       bytea,
    head        bytea, -- origin, address, path, query and headers; null once erased
    body        bytea  -- compressed
);
-- Bodies come compressed, and most then fit in their row.
/* postgres: ALTER TABLE requests ALTER body SET STORAGE EXTERNAL, SET (toast_tuple_target = 8160); */
CREATE INDEX requests_by_source ON requests (source, id);
CREATE INDEX requests_not_accepted ON requests (status, source, id) WHERE status <> 'accepted';
CREATE INDEX requests_by_status ON requests (status, id) WHERE status <> 'accepted';

CREATE TABLE events (
    id          bigint PRIMARY KEY,
    request     bigint NOT NULL,
    source      text NOT NULL,
    type        text NOT NULL,
    received_at bigint NOT NULL,
    ruleset     bigint NOT NULL,
    note        text NOT NULL,
    event_id    bytea NOT NULL,
    item        bytea -- compressed; null unless the request was split
);
CREATE INDEX events_by_request ON events (request);
CREATE INDEX events_by_source ON events (source, id);
CREATE INDEX events_by_type ON events (type, id);

-- The primary key tells what is a duplicate, and refuses a second claim. It also finds an event by the provider's ID.
CREATE TABLE claims (
    hash       bytea NOT NULL, -- of the event ID
    source     text NOT NULL,
    event      bigint NOT NULL,
    expires_at bigint NOT NULL,
    PRIMARY KEY (hash, source)
) /* sqlite: WITHOUT ROWID */;

-- The later requests that carried an event again.
CREATE TABLE duplicates (
    event   bigint NOT NULL,
    request bigint NOT NULL,
    PRIMARY KEY (event, request)
) /* sqlite: WITHOUT ROWID */;
CREATE INDEX duplicates_by_request ON duplicates (request);

-- The columns are the fields of webhook.Delivery.
CREATE TABLE deliveries (
    id          bigint PRIMARY KEY,
    nonce       bigint NOT NULL,
    event       bigint NOT NULL,
    rule        text NOT NULL,
    destination text NOT NULL,
    output      bigint NOT NULL,
    status      text NOT NULL,
    reason      text NOT NULL,
    shaped      boolean NOT NULL,
    unevaluated boolean NOT NULL,
    stage       bigint NOT NULL, -- 0 done, 1 ready, 2 deferred, 3 blocked, 4 running
    due_at      bigint NOT NULL,
    attempts    bigint NOT NULL,
    tries       bigint NOT NULL,
    generation  bigint NOT NULL,
    bulk        boolean NOT NULL,
    hurried     boolean NOT NULL,
    order_key   text NOT NULL,
    version     text NOT NULL,
    debounce    bigint NOT NULL
);
CREATE INDEX deliveries_by_event ON deliveries (event);
CREATE INDEX deliveries_late ON deliveries (id) WHERE id - event > 1000000; -- made long after their event
CREATE INDEX deliveries_by_rule ON deliveries (rule, id);
CREATE INDEX deliveries_by_destination ON deliveries (destination, id);
CREATE INDEX deliveries_not_delivered ON deliveries (status, id) WHERE status <> 'delivered';
CREATE INDEX deliveries_queue ON deliveries (destination, stage, due_at, id) WHERE stage > 0;
CREATE INDEX deliveries_to_hurry ON deliveries (destination, due_at) WHERE tries > 0 AND stage IN (1, 2) AND NOT hurried;
CREATE INDEX deliveries_blocked ON deliveries (order_key, event, id) WHERE stage = 3;
CREATE INDEX deliveries_by_cause ON deliveries (unevaluated, destination, rule, reason, id) WHERE status = 'failed';
CREATE INDEX deliveries_versioned ON deliveries (order_key) WHERE version <> '';

-- What a transform, a split or `request` made of a delivery.
CREATE TABLE shapes (
    delivery bigint PRIMARY KEY,
    size     bigint NOT NULL,
    head     bytea NOT NULL, -- JSON of webhook.Shape
    body     bytea           -- compressed
);

/* postgres: ALTER TABLE shapes ALTER body SET STORAGE EXTERNAL, SET (toast_tuple_target = 8160); */

CREATE TABLE attempts (
    delivery    bigint NOT NULL,
    number      bigint NOT NULL,
    started_at  bigint NOT NULL,
    duration    bigint NOT NULL,
    status_code bigint NOT NULL,
    problem     text NOT NULL,
    answer      bytea,
    PRIMARY KEY (delivery, number)
) /* sqlite: WITHOUT ROWID */;

-- The columns are the fields of store.Destination.
CREATE TABLE destinations (
    name          text PRIMARY KEY,
    turn          bigint NOT NULL, -- of the last change, so that nodes reread only what changed
    paused        boolean NOT NULL,
    pending       bigint NOT NULL,
    running       bigint NOT NULL,
    failed        bigint NOT NULL,
    next_ready    bigint NOT NULL,
    next_deferred bigint NOT NULL,
    next_start    bigint NOT NULL,
    unanswered    bytea,
    down_since    bigint NOT NULL,
    recovering    boolean NOT NULL,
    failing_since bigint NOT NULL,
    troubled_since bigint NOT NULL,
    troubled_by   bigint NOT NULL,
    last_problem  text NOT NULL,
    last_success  bigint NOT NULL
);

CREATE TABLE order_keys (
    key           text PRIMARY KEY,
    head          bigint NOT NULL, -- the delivery whose turn it is
    blocked_from  bigint NOT NULL, -- no delivery behind it has an earlier event; 0 if none waits
    mark_version  text NOT NULL,   -- the newest version attempted,
    mark_event    bigint NOT NULL, -- and its event
    unsent_since  bigint NOT NULL, -- when debouncing began
    last_event    bigint NOT NULL,
    keep_until    bigint NOT NULL  -- when the last claim of its events expires
) /* sqlite: WITHOUT ROWID */;

CREATE TABLE sources (
    name             text PRIMARY KEY,
    last_accepted_at bigint NOT NULL,
    rejected         bigint NOT NULL, -- kept now
    rejected_bytes   bigint NOT NULL,
    rejected_dropped bigint NOT NULL  -- pushed out by newer ones
);

CREATE TABLE nodes (
    name       text PRIMARY KEY, -- River's client ID, new at each start
    version    text NOT NULL,
    rules_hash text NOT NULL,
    started_at bigint NOT NULL,
    seen_at    bigint NOT NULL
);

-- The conditions of each rules file that was in force, to explain old events.
CREATE TABLE rulesets (
    id         bigint PRIMARY KEY,
    conditions bytea NOT NULL,
    used_at    bigint NOT NULL DEFAULT 0 -- when a node last ran them, to within store.RulesetRefresh
);

-- Counts for charts, by minute and by hour.
CREATE TABLE tallies (
    span   bigint NOT NULL, -- seconds
    start  bigint NOT NULL,
    metric text NOT NULL,
    name   text NOT NULL,
    total  bigint NOT NULL,
    PRIMARY KEY (span, start, metric, name)
) /* sqlite: WITHOUT ROWID */;

-- What alerts have been given, and what is still to tell. The columns are the fields of store.Incident.
CREATE TABLE incidents (
    type       text NOT NULL,
    name       text NOT NULL,
    rule       text NOT NULL,
    untold     bigint NOT NULL DEFAULT 0,
    example    bigint NOT NULL DEFAULT 0,
    reason     text NOT NULL DEFAULT '',
    since      bigint NOT NULL DEFAULT 0,
    alerted_at bigint NOT NULL DEFAULT 0,
    alerts     bigint NOT NULL DEFAULT 0,
    version    bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (type, name, rule)
) /* sqlite: WITHOUT ROWID */;

-- Catch URLs. Their captures are requests whose source is the name.
CREATE TABLE catches (
    hash         bytea PRIMARY KEY, -- of the token
    name         text NOT NULL UNIQUE,
    token        text NOT NULL, -- '' once adopted
    created_at   bigint NOT NULL,
    expires_at   bigint NOT NULL,
    hit_limit    bigint NOT NULL,
    period       bigint NOT NULL,
    adopter      text NOT NULL, -- the source that has its token now
    period_start bigint NOT NULL,
    hits         bigint NOT NULL
);

-- Replays, discards and erasures. One node works through each, a step to a transaction.
CREATE TABLE replays (
    id          bigint PRIMARY KEY,
    node        text NOT NULL,
    revision    bigint NOT NULL, -- rises with each change, so that no step commits twice
    first_event bigint NOT NULL, -- retention keeps the events from this one on, until finished_at is set
    finished_at bigint NOT NULL,
    task        bytea,           -- JSON of what to do; null once finished, since a filter may quote a payload
    progress    bytea NOT NULL   -- JSON of the cursor and the counts
);

-- The deliveries that a replay has queued and that have not ended, each with what a cancellation makes of it.
CREATE TABLE replay_items (
    delivery bigint NOT NULL,
    replay   bigint NOT NULL,
    status   text NOT NULL,
    reason   text NOT NULL,
    due_at   bigint NOT NULL,
    attempts bigint NOT NULL,
    PRIMARY KEY (replay, delivery)
) /* sqlite: WITHOUT ROWID */;

-- The dashboard's sessions and unused links.
CREATE TABLE sign_ins (
    hash       bytea PRIMARY KEY, -- of the secret, keyed by the admin token
    expires_at bigint NOT NULL
);
