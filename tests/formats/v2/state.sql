PRAGMA application_id = 1463896915;
PRAGMA user_version = 2;
PRAGMA journal_mode = wal;
BEGIN TRANSACTION;
CREATE TABLE alerts (
    kind TEXT NOT NULL,
    about TEXT NOT NULL,
    seat TEXT NOT NULL,
    at INTEGER NOT NULL,
    detail TEXT NOT NULL,
    is_sent INTEGER NOT NULL,
    PRIMARY KEY (kind, about)
) WITHOUT ROWID
;
INSERT INTO "alerts" VALUES('stuck','@ann','@ann',1798289607000,'',1);
CREATE TABLE cursor (
    only INTEGER PRIMARY KEY CHECK (only = 1),
    log_id INTEGER NOT NULL,
    entity_id TEXT,
    entity_type TEXT,
    graph_id TEXT NOT NULL,    -- empty for a graph that we did not create
    level_at INTEGER NOT NULL  -- when it last moved to the log's head
);
INSERT INTO "cursor" VALUES(1,98,'AGENT_TURN_PRESENCE:@dan:open','nodes','2d4a713977a3b50bac7bcc8ae9105ad9',1798289810000);
CREATE TABLE daemon (
    only INTEGER PRIMARY KEY CHECK (only = 1),
    graph TEXT NOT NULL,
    timers TEXT NOT NULL,    -- JSON object
    forgotten_until INTEGER  -- the latest arrival among the events that were pruned
);
INSERT INTO "daemon" VALUES(1,'/srv/team/graph.sqlite','{"window":150000,"refractory":120000,"hard_cap":300000,"urgent_refractory":5000,"retry_max":60000,"prompt_delay":2000,"news_wait":2700000,"pace":"prompt","follow_up":100000,"max_wakes":40,"owner":"@owner"}',NULL);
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
INSERT INTO "events" VALUES(1,'@bob','sent_to_me','MESSAGE:6abba704-f1f4-4cc2-b768-0f76319cb5b7',73,1798288900000,1798288900000,'034e5e2986d05ca07a8b','["WAKE_SUB:aa532a54-8e49-4744-9aec-aa352b65d532","WAKE_SUB:6dcfd3e0-4f7e-497b-b6a8-ed556cc471c6"]',NULL,1,'delivered',1798288902000,'ok',1798292500001);
INSERT INTO "events" VALUES(2,'@ann','task_state_changed','e5dd12bc-51db-4f69-9ca4-c460bf5cf5c2',80,1798288905000,1798288905000,'9ba2a50cedfa171f48fb','["WAKE_SUB:8fe18739-fae5-443c-9a17-3a68ee4d198c","WAKE_SUB:2efb9031-b3a9-4601-8a3c-ce8da49fd421"]',NULL,1,'delivered',1798288907000,'ok',1798461705000);
INSERT INTO "events" VALUES(3,'@ann','sent_to_me','MESSAGE:28d10afb-f5ec-4644-8949-496ea8c2ac63',85,1798288905000,1798288905000,'9ba2a50cedfa171f48fb','["WAKE_SUB:8fe18739-fae5-443c-9a17-3a68ee4d198c","WAKE_SUB:2efb9031-b3a9-4601-8a3c-ce8da49fd421"]',NULL,1,'delivered',1798288907000,'ok',1798292505001);
INSERT INTO "events" VALUES(4,'@ann','heartbeat_pulse','unread.1798289007000-4',0,1798289007000,1798289007000,'9ba2a50cedfa171f48fb','["WAKE_SUB:8fe18739-fae5-443c-9a17-3a68ee4d198c","WAKE_SUB:2efb9031-b3a9-4601-8a3c-ce8da49fd421"]',NULL,1,'delivered',1798289007000,'ok',1798461807000);
INSERT INTO "events" VALUES(5,'@ann','heartbeat_pulse','unread.1798289207000-5',0,1798289207000,1798289207000,'9ba2a50cedfa171f48fb','["WAKE_SUB:8fe18739-fae5-443c-9a17-3a68ee4d198c","WAKE_SUB:2efb9031-b3a9-4601-8a3c-ce8da49fd421"]',NULL,1,'delivered',1798289207000,'ok',1798462007000);
INSERT INTO "events" VALUES(6,'@bob','heartbeat_pulse','task.1798289510000-6',0,1798289510000,1798289510000,'034e5e2986d05ca07a8b','["WAKE_SUB:aa532a54-8e49-4744-9aec-aa352b65d532","WAKE_SUB:6dcfd3e0-4f7e-497b-b6a8-ed556cc471c6"]',NULL,1,'delivered',1798289510000,'ok',1798462310000);
INSERT INTO "events" VALUES(7,'@ann','heartbeat_pulse','unread.1798289607000-7',0,1798289607000,1798289607000,'9ba2a50cedfa171f48fb','["WAKE_SUB:8fe18739-fae5-443c-9a17-3a68ee4d198c","WAKE_SUB:2efb9031-b3a9-4601-8a3c-ce8da49fd421"]',NULL,1,'delivered',1798289607000,'ok',1798462407000);
INSERT INTO "events" VALUES(8,'@owner','sent_to_me','MESSAGE:00637b85-48a6-582e-84cf-84c7995d785e',93,1798289607000,1798289607000,'2615620cf9fb293bdfaf','["WAKE_SUB:9ce2ed86-3d9f-45ac-ac81-fd5b86544083","WAKE_SUB:6fff71f8-df3f-4365-a6df-f1eaad1da565"]',NULL,1,'delivered',1798289607050,'ok',1798293207001);
CREATE TABLE grants (edge_id TEXT PRIMARY KEY) WITHOUT ROWID;
INSERT INTO "grants" VALUES('053c38ba-dd46-41e9-a5b1-0dd6be038115');
INSERT INTO "grants" VALUES('061b35b4-5f29-4207-ba7c-652ce5f382cd');
INSERT INTO "grants" VALUES('14283e9d-6efc-47aa-acca-d1934ad92983');
INSERT INTO "grants" VALUES('1b4e55e9-1594-42bb-accd-f137dd74f973');
INSERT INTO "grants" VALUES('1dc27a81-63f8-40cc-ba54-a1347d06e179');
INSERT INTO "grants" VALUES('2604f775-ceeb-4f07-9773-c9a72a736e5b');
INSERT INTO "grants" VALUES('2df0058c-dfca-4f28-81f4-8b3e28c7f4d4');
INSERT INTO "grants" VALUES('34f7bca7-ba3f-4eb9-8319-b6e3ab3217c4');
INSERT INTO "grants" VALUES('3b1cb78d-4537-4351-bada-39a30bbf4ef0');
INSERT INTO "grants" VALUES('3d9b77d7-be61-44e8-8b9a-2819df219580');
INSERT INTO "grants" VALUES('4256b2cc-fdcb-4959-a23d-2a381ef93cf6');
INSERT INTO "grants" VALUES('44240741-3508-4e30-b996-07f68d314a3e');
INSERT INTO "grants" VALUES('4901d8d2-9304-47c1-b7b6-ce958b0f3e72');
INSERT INTO "grants" VALUES('54eefb16-472a-49b3-ac98-5483246f5bff');
INSERT INTO "grants" VALUES('59081ac5-9845-4450-b729-bfca7e1a89c0');
INSERT INTO "grants" VALUES('5b101068-a4e6-47c7-8ae1-2764ba43a5c7');
INSERT INTO "grants" VALUES('5e463745-0eb7-4057-b07b-05780cd3a803');
INSERT INTO "grants" VALUES('62f56ea6-90d1-4afb-94a5-b8e973f40b79');
INSERT INTO "grants" VALUES('7700abaa-62d0-49bd-870f-744e55f97991');
INSERT INTO "grants" VALUES('991a1e9d-1925-4f44-9aa1-c35c51c83062');
INSERT INTO "grants" VALUES('a689438c-d076-4f97-b598-e49f71aef92e');
INSERT INTO "grants" VALUES('a7647edd-b6a9-44bc-bef8-d7d2afd7295f');
INSERT INTO "grants" VALUES('bcc89c6e-894a-4ae7-bee5-e1ab0cabbac8');
INSERT INTO "grants" VALUES('c68204fc-10e1-4042-b232-74f2583933a1');
INSERT INTO "grants" VALUES('cddb6ee9-5681-45b6-8cc8-90fa0915ccae');
INSERT INTO "grants" VALUES('cfb2f918-b4ad-448b-b415-6bede28a7084');
INSERT INTO "grants" VALUES('d77f0615-9682-40ee-a98a-773ded268936');
INSERT INTO "grants" VALUES('d8b5b167-7104-4448-bee3-ea67384881d0');
INSERT INTO "grants" VALUES('f75ce9fc-f50e-45be-b8c9-263ab269ebf2');
INSERT INTO "grants" VALUES('f831cecc-2ea1-4d1f-ac62-6ba6b5d89e9c');
CREATE TABLE lapses (since INTEGER PRIMARY KEY, until INTEGER NOT NULL);
INSERT INTO "lapses" VALUES(1798284900000,1798285299999);
CREATE TABLE nudges (seat TEXT PRIMARY KEY, idle_since INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE routes (
    key TEXT PRIMARY KEY,
    seat TEXT NOT NULL,
    subscriptions TEXT NOT NULL,  -- JSON list of ids, oldest first
    caught_up TEXT NOT NULL,      -- the route's fingerprint when it was last given waiting mail
    pacing TEXT NOT NULL          -- JSON object
, spending TEXT NOT NULL DEFAULT '{"wakes":[],"by_sender":{},"muted":[]}', follow_ups TEXT NOT NULL DEFAULT '{"since":null,"concerns":[]}') WITHOUT ROWID;
INSERT INTO "routes" VALUES('034e5e2986d05ca07a8b','@bob','["WAKE_SUB:aa532a54-8e49-4744-9aec-aa352b65d532","WAKE_SUB:6dcfd3e0-4f7e-497b-b6a8-ed556cc471c6"]','d2aeeb856992289dae7f','{"last_delivery":1798289510000,"last_urgent":null,"answered_at":1798289510000,"wait":0,"failures":0,"failing_since":null,"busy_since":null,"gone":false,"error":null,"cause":null}','{"wakes":[1798288902000,1798289510000],"by_sender":{},"muted":[]}','{"since":1798284900000,"concerns":[]}');
INSERT INTO "routes" VALUES('2615620cf9fb293bdfaf','@owner','["WAKE_SUB:9ce2ed86-3d9f-45ac-ac81-fd5b86544083","WAKE_SUB:6fff71f8-df3f-4365-a6df-f1eaad1da565"]','9fb295ff51dbc0363951','{"last_delivery":1798289607050,"last_urgent":1798289607050,"answered_at":1798289607050,"wait":0,"failures":0,"failing_since":null,"busy_since":null,"gone":false,"error":null,"cause":null}','{"wakes":[],"by_sender":{},"muted":[]}','{"since":null,"concerns":[]}');
INSERT INTO "routes" VALUES('54047519999ff98d1b33','@eve','["WAKE_SUB:6a5a30fa-0461-4bc3-a2ae-3f778566dd08","WAKE_SUB:4a510f7a-05e0-4754-96dd-f8f3a659a265"]','b6bdd9fbd3bf78d71e1d','{"last_delivery":null,"last_urgent":null,"answered_at":null,"wait":0,"failures":0,"failing_since":null,"busy_since":null,"gone":false,"error":null,"cause":null}','{"wakes":[],"by_sender":{},"muted":[]}','{"since":1798284900000,"concerns":[]}');
INSERT INTO "routes" VALUES('766ad14f9d8d2cc3ca04','@cat','["WAKE_SUB:fbee6809-6b51-4c4f-96a2-39b651c91537","WAKE_SUB:6253c6ae-c346-435c-a73c-6f54024a30c6"]','36a5e3170f80c2e39bbf','{"last_delivery":null,"last_urgent":null,"answered_at":null,"wait":0,"failures":0,"failing_since":null,"busy_since":null,"gone":false,"error":null,"cause":null}','{"wakes":[],"by_sender":{},"muted":[]}','{"since":null,"concerns":[]}');
INSERT INTO "routes" VALUES('8723e791a445113a73e8','@dan','["WAKE_SUB:08a63ded-fca5-4622-adb0-426888dd643c","WAKE_SUB:6cc43818-3efa-4dd4-8744-b72521c6f085"]','9089cc8784c47b960d71','{"last_delivery":null,"last_urgent":null,"answered_at":null,"wait":0,"failures":0,"failing_since":null,"busy_since":null,"gone":false,"error":null,"cause":null}','{"wakes":[],"by_sender":{},"muted":[]}','{"since":1798284900000,"concerns":[]}');
INSERT INTO "routes" VALUES('9ba2a50cedfa171f48fb','@ann','["WAKE_SUB:8fe18739-fae5-443c-9a17-3a68ee4d198c","WAKE_SUB:2efb9031-b3a9-4601-8a3c-ce8da49fd421"]','3d8bd62141771ef56e2e','{"last_delivery":1798289607000,"last_urgent":null,"answered_at":1798289607000,"wait":0,"failures":0,"failing_since":null,"busy_since":null,"gone":false,"error":null,"cause":null}','{"wakes":[1798288907000,1798289007000,1798289207000,1798289607000],"by_sender":{"@bob":[1798288907000]},"muted":[]}','{"since":1798284900000,"concerns":[{"id":"MESSAGE:28d10afb-f5ec-4644-8949-496ea8c2ac63","announced":true,"follow_ups":3,"followed_for":700000}]}');
CREATE TABLE tasks (
    id TEXT PRIMARY KEY,
    last_move TEXT NOT NULL,
    originator TEXT NOT NULL,
    assignee TEXT NOT NULL,
    next_mover TEXT NOT NULL,
    stage TEXT NOT NULL,
    waited INTEGER NOT NULL
) WITHOUT ROWID;
INSERT INTO "tasks" VALUES('MESSAGE:6abba704-f1f4-4cc2-b768-0f76319cb5b7','Working@2026-12-26T12:41:45.000Z','@ann','@bob','@bob','reminded',300000);
CREATE INDEX events_by_source ON events(source_id, seat);
CREATE INDEX events_queued ON events(id) WHERE outcome IS NULL
;
COMMIT;
