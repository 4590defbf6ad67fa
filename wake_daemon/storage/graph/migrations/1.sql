-- Format version 1. It is released, so it never changes, not even in its spacing: SQLite stores
-- this text, and a migrated graph must equal a new one.

-- Two young graphs can have equal log rows, so a cursor also needs this to know its own.
CREATE TABLE GraphIdentity AS SELECT lower(hex(randomblob(16))) AS id;

-- Neo's tables, and the triggers that log every change.
CREATE TABLE Nodes (id TEXT PRIMARY KEY, user_id TEXT, data TEXT NOT NULL);
CREATE TABLE Edges (
    id TEXT PRIMARY KEY,
    user_id TEXT,
    source TEXT NOT NULL REFERENCES Nodes(id) ON DELETE CASCADE,
    target TEXT NOT NULL REFERENCES Nodes(id) ON DELETE CASCADE,
    type TEXT NOT NULL,
    data TEXT NOT NULL
);
CREATE INDEX idx_edges_source ON Edges(source, target, type);
CREATE INDEX idx_edges_target ON Edges(target, type);
CREATE TABLE GraphLog (
    log_id INTEGER PRIMARY KEY AUTOINCREMENT,
    entity_id TEXT NOT NULL,
    entity_type TEXT NOT NULL,
    event_id TEXT,
    event_payload TEXT
);
CREATE UNIQUE INDEX idx_graphlog_event_id ON GraphLog(event_id) WHERE event_id IS NOT NULL;
CREATE TABLE SchemaVersion (id TEXT PRIMARY KEY, version INTEGER NOT NULL, updated_at TEXT);

    CREATE TRIGGER node_insert AFTER insert ON Nodes BEGIN
        INSERT INTO GraphLog (entity_id, entity_type) VALUES (NEW.id, 'nodes');
    END;
    CREATE TRIGGER node_update AFTER update ON Nodes BEGIN
        INSERT INTO GraphLog (entity_id, entity_type) VALUES (NEW.id, 'nodes');
    END;
    CREATE TRIGGER node_delete AFTER delete ON Nodes BEGIN
        INSERT INTO GraphLog (entity_id, entity_type) VALUES (OLD.id, 'nodes');
    END;
    CREATE TRIGGER edge_insert AFTER insert ON Edges BEGIN
        INSERT INTO GraphLog (entity_id, entity_type) VALUES (NEW.id, 'edges');
    END;
    CREATE TRIGGER edge_update AFTER update ON Edges BEGIN
        INSERT INTO GraphLog (entity_id, entity_type) VALUES (NEW.id, 'edges');
    END;
    CREATE TRIGGER edge_delete AFTER delete ON Edges BEGIN
        INSERT INTO GraphLog (entity_id, entity_type) VALUES (OLD.id, 'edges');
    END;

-- The mail index, which makes an inbox page and a trust check cost the same however much mail
-- there is. Triggers keep it up to date for any writer, Neo included.
CREATE VIEW MailRows AS 
SELECT e.source AS message_id, e.target AS seat, e.type AS type, m.rowid AS seq,
    json_extract(iif(json_valid(CAST(m.data AS TEXT)), CAST(m.data AS TEXT), NULL), '$.properties.from') AS sender,
    json_extract(iif(json_valid(CAST(m.data AS TEXT)), CAST(m.data AS TEXT), NULL), '$.properties.sentAt') AS sent_at,
    iif(e.type = 'DELIVERED_TO', json_extract(iif(json_valid(CAST(e.data AS TEXT)), CAST(e.data AS TEXT), NULL), '$.properties.readAt'), json_extract(iif(json_valid(CAST(m.data AS TEXT)), CAST(m.data AS TEXT), NULL), '$.properties.readAt')) AS read_at,
    iif(e.type = 'DELIVERED_TO', json_extract(iif(json_valid(CAST(e.data AS TEXT)), CAST(e.data AS TEXT), NULL), '$.properties.archivedAt'), json_extract(iif(json_valid(CAST(m.data AS TEXT)), CAST(m.data AS TEXT), NULL), '$.properties.archivedAt')) AS archived_at,
    iif(json_extract(iif(json_valid(CAST(m.data AS TEXT)), CAST(m.data AS TEXT), NULL), '$.properties.task.state') IN ('Submitted', 'Working', 'InputRequired'),
        json_extract(iif(json_valid(CAST(m.data AS TEXT)), CAST(m.data AS TEXT), NULL), '$.properties.task.expiresAt'), NULL) AS expires_at,
    e.type = 'DELIVERED_TO' OR NOT EXISTS (
        SELECT 1 FROM Edges r WHERE r.source = e.source AND r.type = 'DELIVERED_TO'
        AND (e.target = 'AGENT:*' OR +r.target = e.target)
    ) AS listed
FROM Edges e JOIN Nodes m ON m.id = e.source
WHERE e.type IN ('SENT_TO', 'DELIVERED_TO') AND json_extract(iif(json_valid(CAST(m.data AS TEXT)), CAST(m.data AS TEXT), NULL), '$.label') = 'MESSAGE'
;
CREATE TABLE Mail (
    message_id TEXT, seat TEXT, type TEXT, seq, sender, sent_at, read_at, archived_at, expires_at,
    listed, PRIMARY KEY (message_id, seat, type)
) WITHOUT ROWID;
CREATE INDEX mail_inbox ON Mail(seat, sent_at, seq, archived_at, read_at, sender, listed)
    WHERE listed;
CREATE INDEX mail_outbox ON Mail(sender, sent_at, seq) WHERE type = 'SENT_TO';
CREATE INDEX mail_contact ON Mail(sender, seat, type) WHERE type = 'SENT_TO';
CREATE INDEX mail_expiry ON Mail(expires_at) WHERE expires_at IS NOT NULL;

    CREATE TRIGGER mail_edge_insert_new AFTER insert ON Edges
    WHEN NEW.type IN ('SENT_TO', 'DELIVERED_TO') BEGIN
        
        DELETE FROM Mail WHERE message_id = NEW.source AND seat IN (NEW.target, 'AGENT:*');
        INSERT INTO Mail SELECT * FROM MailRows WHERE message_id = NEW.source AND seat IN (NEW.target, 'AGENT:*') GROUP BY seat, type;
    END;
    CREATE TRIGGER mail_edge_update_new AFTER update ON Edges
    WHEN NEW.type IN ('SENT_TO', 'DELIVERED_TO') BEGIN
        
        DELETE FROM Mail WHERE message_id = NEW.source AND seat IN (NEW.target, 'AGENT:*');
        INSERT INTO Mail SELECT * FROM MailRows WHERE message_id = NEW.source AND seat IN (NEW.target, 'AGENT:*') GROUP BY seat, type;
    END;
    CREATE TRIGGER mail_edge_update_old AFTER update ON Edges
    WHEN OLD.type IN ('SENT_TO', 'DELIVERED_TO') BEGIN
        
        DELETE FROM Mail WHERE message_id = OLD.source AND seat IN (OLD.target, 'AGENT:*');
        INSERT INTO Mail SELECT * FROM MailRows WHERE message_id = OLD.source AND seat IN (OLD.target, 'AGENT:*') GROUP BY seat, type;
    END;
    CREATE TRIGGER mail_edge_delete_old AFTER delete ON Edges
    WHEN OLD.type IN ('SENT_TO', 'DELIVERED_TO') BEGIN
        
        DELETE FROM Mail WHERE message_id = OLD.source AND seat IN (OLD.target, 'AGENT:*');
        INSERT INTO Mail SELECT * FROM MailRows WHERE message_id = OLD.source AND seat IN (OLD.target, 'AGENT:*') GROUP BY seat, type;
    END;
    CREATE TRIGGER mail_node_insert AFTER insert ON Nodes
    WHEN EXISTS (SELECT 1 FROM Edges WHERE source = NEW.id) BEGIN
        
        DELETE FROM Mail WHERE message_id = NEW.id;
        INSERT INTO Mail SELECT * FROM MailRows WHERE message_id = NEW.id GROUP BY seat, type;
    END;
    CREATE TRIGGER mail_node_update AFTER update ON Nodes
    WHEN EXISTS (SELECT 1 FROM Edges WHERE source = NEW.id) BEGIN
        
        DELETE FROM Mail WHERE message_id = NEW.id;
        INSERT INTO Mail SELECT * FROM MailRows WHERE message_id = NEW.id GROUP BY seat, type;
    END;
    CREATE TRIGGER mail_node_delete AFTER delete ON Nodes
    WHEN EXISTS (SELECT 1 FROM Edges WHERE source = OLD.id) BEGIN
        
        DELETE FROM Mail WHERE message_id = OLD.id;
        INSERT INTO Mail SELECT * FROM MailRows WHERE message_id = OLD.id GROUP BY seat, type;
    END;
