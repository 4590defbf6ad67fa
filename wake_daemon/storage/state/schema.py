"""The state file's format. To change it, append a migration."""

from wake_daemon.storage.sqlite import Format

STATE_FILE = "state.sqlite"
LOCK_FILE = "daemon.lock"

_VERSION_1 = """
CREATE TABLE cursor (
    only INTEGER PRIMARY KEY CHECK (only = 1),
    log_id INTEGER NOT NULL,
    entity_id TEXT,
    entity_type TEXT,
    graph_id TEXT NOT NULL,    -- empty for a graph that we did not create
    level_at INTEGER NOT NULL  -- when it last moved to the log's head
);

-- What the last daemon ran with, for the commands that explain it.
CREATE TABLE daemon (
    only INTEGER PRIMARY KEY CHECK (only = 1),
    graph TEXT NOT NULL,
    timers TEXT NOT NULL,    -- JSON object
    forgotten_until INTEGER  -- the latest arrival among the events that were pruned
);

-- The grant edges that have been seen and still exist.
CREATE TABLE grants (edge_id TEXT PRIMARY KEY) WITHOUT ROWID;

-- For each seat, the start of the idle stretch in which it was last nudged.
CREATE TABLE nudges (seat TEXT PRIMARY KEY, idle_since INTEGER NOT NULL) WITHOUT ROWID;

CREATE TABLE routes (
    key TEXT PRIMARY KEY,
    seat TEXT NOT NULL,
    subscriptions TEXT NOT NULL,  -- JSON list of ids, oldest first
    caught_up TEXT NOT NULL,      -- the route's fingerprint when it was last given waiting mail
    pacing TEXT NOT NULL          -- JSON object
) WITHOUT ROWID;

-- A row is queued while it has no outcome. Then it loses its payload, keeps a rewritten graph row
-- from waking the route again until `remember_until`, and stays a while longer as history.
CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    seat TEXT NOT NULL,
    bucket TEXT NOT NULL,
    source_id TEXT NOT NULL,
    log_id INTEGER NOT NULL,
    at INTEGER,
    arrived INTEGER NOT NULL,
    route_key TEXT NOT NULL,
    subscriptions TEXT NOT NULL,
    payload TEXT,
    in_doubt INTEGER NOT NULL,
    outcome TEXT,
    settled INTEGER,
    route_state TEXT,             -- when it was settled
    remember_until INTEGER
);
CREATE INDEX events_by_source ON events(source_id, seat);
CREATE INDEX events_queued ON events(id) WHERE outcome IS NULL
"""

# Follow-ups, ceilings and alerts. Also a failure gains a typed cause: version 1 kept only its
# words, which the patterns here tell apart.
_VERSION_2 = """
UPDATE routes SET pacing = json_set(pacing, '$.cause', (
    SELECT CASE
        WHEN error IS NULL THEN NULL
        WHEN error LIKE '%WAKE_ALLOWED_NETWORKS%' THEN 'address-not-allowed'
        WHEN error LIKE '%link-local%' THEN 'link-local'
        WHEN error = 'the url is malformed' THEN 'malformed-url'
        WHEN error LIKE 'no connection%' THEN 'no-connection'
        WHEN error LIKE 'no answer%' THEN 'no-answer'
        WHEN error LIKE '% unknown-subscription' THEN 'unknown-route'
        WHEN error LIKE '% signed-route-mismatch' THEN 'wrong-seat'
        WHEN error LIKE '% stale-signature' THEN 'clocks-differ'
        WHEN error LIKE '% adapter-failed' THEN 'hand-over-failed'
        WHEN error LIKE 'HTTP 401%' THEN 'wrong-key'
        WHEN error LIKE 'HTTP 404%' THEN 'wrong-path'
        WHEN error LIKE 'HTTP 410%' THEN 'gone'
        ELSE 'refused'
    END FROM (SELECT json_extract(pacing, '$.error') AS error)
));

ALTER TABLE routes ADD spending TEXT NOT NULL DEFAULT '{"wakes":[],"by_sender":{},"muted":[]}';
ALTER TABLE routes ADD follow_ups TEXT NOT NULL DEFAULT '{"since":null,"concerns":[]}';
UPDATE events SET payload = json_set(payload, '$.isTask', json('false'))
WHERE outcome IS NULL AND bucket = 'sent_to_me';
UPDATE daemon SET timers = json_set(timers, '$.prompt_delay', 2000, '$.news_wait', 2700000,
    '$.pace', 'timers', '$.follow_up', 0, '$.max_wakes', 0, '$.owner', NULL);

-- The open tasks that are watched, and how long each has stood still.
CREATE TABLE tasks (
    id TEXT PRIMARY KEY,
    last_move TEXT NOT NULL,
    originator TEXT NOT NULL,
    assignee TEXT NOT NULL,
    next_mover TEXT NOT NULL,
    stage TEXT NOT NULL,
    waited INTEGER NOT NULL
) WITHOUT ROWID;

-- Mail that was sent in these times expired unseen, as the daemon was stopped or asleep.
CREATE TABLE lapses (since INTEGER PRIMARY KEY, until INTEGER NOT NULL);

-- The latest alert of each kind for each seat or task.
CREATE TABLE alerts (
    kind TEXT NOT NULL,
    about TEXT NOT NULL,
    seat TEXT NOT NULL,
    at INTEGER NOT NULL,
    detail TEXT NOT NULL,
    is_sent INTEGER NOT NULL,
    PRIMARY KEY (kind, about)
) WITHOUT ROWID
"""

STATE = Format("wake-daemon state file", 0x57414B53, [_VERSION_1, _VERSION_2])
