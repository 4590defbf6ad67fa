PRAGMA application_id = 1463896914;
PRAGMA user_version = 2;
PRAGMA journal_mode = wal;
BEGIN TRANSACTION;
CREATE TABLE commands (seat TEXT PRIMARY KEY, pid INTEGER NOT NULL, birth TEXT NOT NULL, turn_id TEXT NOT NULL DEFAULT '', source_ids TEXT NOT NULL DEFAULT '[]', started_at INTEGER NOT NULL DEFAULT 0, grace_ms INTEGER NOT NULL DEFAULT 0, graph TEXT);
INSERT INTO "commands" VALUES('@bob',12209,'00000000-0000-4000-8000-000000000000/848283','09c2e33e-f353-4d8e-8618-6ff00126198a','["MESSAGE:running"]',1786000000000,50,'/srv/team/graph.sqlite');
CREATE TABLE handed (
    id INTEGER PRIMARY KEY,
    seat TEXT NOT NULL,
    source_id TEXT NOT NULL,
    at INTEGER NOT NULL,
    UNIQUE (seat, source_id)
);
INSERT INTO "handed" VALUES(2,'@bob','MESSAGE:running',1786000000000);
CREATE INDEX handed_by_time ON handed(at);
COMMIT;
