-- The index of turns, which finds a seat's newest at once. Triggers keep it up to date.
CREATE VIEW TurnRows AS
SELECT id,
    json_extract(data, '$.properties.agentIdentity') AS seat,
    json_extract(data, '$.properties.startedAt') AS started_at,
    json_extract(data, iif(json_extract(data, '$.properties.status') = 'active',
        '$.properties.freshUntil', '$.properties.updatedAt')) AS ended_at,
    iif(json_extract(data, '$.properties.status') = 'active', NULL,
        coalesce(json_extract(data, '$.properties.terminalState'), 'completed')) AS ending,
    json_extract(data, '$.properties.readMailAt') AS read_mail_at
FROM (
    SELECT id, iif(json_valid(CAST(data AS TEXT)), CAST(data AS TEXT), NULL) AS data FROM Nodes
    WHERE +id GLOB 'AGENT_TURN_PRESENCE:*'
);
CREATE TABLE Turns (
    id TEXT PRIMARY KEY, seat, started_at, ended_at, ending, read_mail_at
) WITHOUT ROWID;
CREATE INDEX turns_by_seat ON Turns(seat, started_at, ending);
INSERT INTO Turns SELECT * FROM TurnRows;

CREATE TRIGGER turn_insert AFTER INSERT ON Nodes WHEN NEW.id GLOB 'AGENT_TURN_PRESENCE:*' BEGIN
    DELETE FROM Turns WHERE id = NEW.id;
    INSERT INTO Turns SELECT * FROM TurnRows WHERE id = NEW.id;
END;
CREATE TRIGGER turn_update AFTER UPDATE ON Nodes WHEN NEW.id GLOB 'AGENT_TURN_PRESENCE:*' BEGIN
    DELETE FROM Turns WHERE id = NEW.id;
    INSERT INTO Turns SELECT * FROM TurnRows WHERE id = NEW.id;
END;
CREATE TRIGGER turn_delete AFTER DELETE ON Nodes WHEN OLD.id GLOB 'AGENT_TURN_PRESENCE:*' BEGIN
    DELETE FROM Turns WHERE id = OLD.id;
END;

-- Finds what a seat read within a turn, and when it last read anything.
CREATE INDEX mail_read ON Mail(seat, read_at) WHERE listed;

-- What `Mail` needs of each message. It is parsed once, however many receipts the message has.
CREATE VIEW MessageRows AS
SELECT id, seq,
    json_extract(data, '$.properties.from') AS sender,
    json_extract(data, '$.properties.sentAt') AS sent_at,
    json_extract(data, '$.properties.readAt') AS read_at,
    json_extract(data, '$.properties.archivedAt') AS archived_at,
    json_extract(data, '$.properties.priority') IS 'high' AS urgent,
    coalesce(json_extract(data, '$.properties.retracted'), 0) NOT IN (0, '') AS retracted,
    json_extract(data, '$.properties.partOfThread') AS thread,
    iif(json_type(data, '$.properties.taggedConcepts') = 'array',
        json_extract(data, '$.properties.taggedConcepts'), NULL) AS tags,
    iif(json_type(data, '$.properties.task') = 'object', json_object(
        'state', json_extract(data, '$.properties.task.state'),
        'expiresAt', json_extract(data, '$.properties.task.expiresAt'),
        'claimant', iif(json_extract(data, '$.properties.taskAssignmentAuthority') = 'memory-core.v1',
            json_extract(data, '$.properties.task.assignee'), NULL),
        'movedAt', json_extract(data, '$.properties.lastModifiedAt'),
        'seenBy', json_extract(data, '$.properties.taskSeenBy'),
        'seenAt', json_extract(data, '$.properties.taskSeenAt'),
        'movedBy', json_extract(data, '$.properties.taskMovedBy')
    ), NULL) AS task,
    NOT EXISTS (SELECT 1 FROM Edges WHERE source = n.id AND type = 'SENT_TO') AS orphaned
FROM (
    SELECT id, rowid AS seq, iif(json_valid(CAST(data AS TEXT)), CAST(data AS TEXT), NULL) AS data
    FROM Nodes
) n
WHERE json_extract(data, '$.label') = 'MESSAGE';
CREATE TABLE Messages (
    id TEXT PRIMARY KEY, seq, sender, sent_at, read_at, archived_at, urgent, retracted, thread,
    tags, task, orphaned
) WITHOUT ROWID;
CREATE INDEX messages_orphaned ON Messages(orphaned) WHERE orphaned;

-- A topic is a tag or a thread. This finds its messages.
CREATE TABLE Topics (topic, id TEXT, PRIMARY KEY (topic, id)) WITHOUT ROWID;
CREATE TRIGGER topics_insert AFTER INSERT ON Messages
WHEN NEW.thread IS NOT NULL OR NEW.tags <> '[]' BEGIN
    INSERT INTO Topics SELECT value, NEW.id
    FROM (SELECT value FROM json_each(NEW.tags) UNION SELECT NEW.thread) WHERE value IS NOT NULL;
END;
CREATE TRIGGER topics_delete AFTER DELETE ON Messages
WHEN OLD.thread IS NOT NULL OR OLD.tags <> '[]' BEGIN
    DELETE FROM Topics
    WHERE id = OLD.id AND topic IN (SELECT value FROM json_each(OLD.tags) UNION SELECT OLD.thread);
END;
INSERT INTO Messages SELECT * FROM MessageRows WHERE id IS NOT NULL;

DROP TRIGGER mail_node_insert;
DROP TRIGGER mail_node_update;
DROP TRIGGER mail_node_delete;
CREATE TRIGGER mail_node_insert AFTER INSERT ON Nodes BEGIN
    DELETE FROM Messages WHERE id = NEW.id;
    INSERT INTO Messages SELECT * FROM MessageRows WHERE id = NEW.id;
    DELETE FROM Mail WHERE message_id = NEW.id;
    INSERT INTO Mail SELECT * FROM MailRows WHERE message_id = NEW.id ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER mail_node_update AFTER UPDATE ON Nodes BEGIN
    DELETE FROM Messages WHERE id = NEW.id;
    INSERT INTO Messages SELECT * FROM MessageRows WHERE id = NEW.id;
    DELETE FROM Mail WHERE message_id = NEW.id;
    INSERT INTO Mail SELECT * FROM MailRows WHERE message_id = NEW.id ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER mail_node_delete AFTER DELETE ON Nodes BEGIN
    DELETE FROM Messages WHERE id = OLD.id;
    DELETE FROM Mail WHERE message_id = OLD.id;
END;

-- Every send runs these, so they avoid GROUP BY and IN, for which SQLite builds temporary tables.
DROP TRIGGER mail_edge_insert_new;
CREATE TRIGGER mail_address_insert AFTER INSERT ON Edges WHEN NEW.type = 'SENT_TO' BEGIN
    UPDATE Messages SET orphaned = 0 WHERE id = NEW.source;
    INSERT INTO Mail SELECT * FROM MailRows WHERE message_id = NEW.source AND seat = NEW.target
        ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER mail_receipt_insert AFTER INSERT ON Edges WHEN NEW.type = 'DELIVERED_TO' BEGIN
    DELETE FROM Mail WHERE message_id = NEW.source AND seat = NEW.target;
    INSERT INTO Mail SELECT * FROM MailRows WHERE message_id = NEW.source AND seat = NEW.target
        ON CONFLICT DO NOTHING;
    UPDATE Mail SET listed = 0, unread = 0
    WHERE message_id = NEW.source AND seat = 'AGENT:*' AND type = 'SENT_TO' AND +listed;
END;

CREATE TRIGGER orphan_edge_update AFTER UPDATE OF source, type ON Edges BEGIN
    UPDATE Messages
    SET orphaned = NOT EXISTS (SELECT 1 FROM Edges WHERE source = Messages.id AND type = 'SENT_TO')
    WHERE id IN (OLD.source, NEW.source);
END;
CREATE TRIGGER orphan_edge_delete AFTER DELETE ON Edges WHEN OLD.type = 'SENT_TO' BEGIN
    UPDATE Messages
    SET orphaned = NOT EXISTS (SELECT 1 FROM Edges WHERE source = OLD.source AND type = 'SENT_TO')
    WHERE id = OLD.source;
END;

-- `Mail` gains what a check of the inbox asks: which mail is unread and urgent and, on a task's
-- SENT_TO row, who has the task, who must move it next and who has seen its last move. The
-- triggers fill every column from this view.
DROP VIEW MailRows;
ALTER TABLE Mail ADD urgent;
ALTER TABLE Mail ADD retracted;
ALTER TABLE Mail ADD unread;
ALTER TABLE Mail ADD assignee;
ALTER TABLE Mail ADD next_mover;
ALTER TABLE Mail ADD moved_at;
ALTER TABLE Mail ADD seen_by;
ALTER TABLE Mail ADD seen_at;
ALTER TABLE Mail ADD moved_by;
CREATE VIEW MailRows AS
SELECT message_id, seat, type, seq, sender, sent_at, read_at, archived_at,
    iif(is_open, json_extract(task, '$.expiresAt'), NULL) AS expires_at,
    listed, urgent, retracted,
    listed AND NOT retracted AND coalesce(read_at, 0) IN (0, '')
        AND coalesce(archived_at, 0) IN (0, '') AS unread,
    iif(task IS NULL, NULL, assignee) AS assignee,
    iif(is_open AND NOT retracted,
        iif(json_extract(task, '$.state') = 'InputRequired', sender, coalesce(assignee, sender)),
        NULL) AS next_mover,
    json_extract(task, '$.movedAt') AS moved_at,
    iif(json_type(task, '$.seenBy') = 'object', json_extract(task, '$.seenBy'), NULL) AS seen_by,
    iif(json_type(task, '$.seenAt') = 'object', json_extract(task, '$.seenAt'), NULL) AS seen_at,
    iif(json_type(task, '$.movedBy') = 'object', json_extract(task, '$.movedBy'), NULL) AS moved_by
FROM (
    SELECT *,
        iif(type = 'SENT_TO', own_read_at, json_extract(edge, '$.properties.readAt')) AS read_at,
        iif(type = 'SENT_TO', own_archived_at, json_extract(edge, '$.properties.archivedAt'))
            AS archived_at,
        iif(task IS NULL, 0,
            json_extract(task, '$.state') IN ('Submitted', 'Working', 'InputRequired')) AS is_open,
        CASE WHEN seat GLOB '@*' THEN seat
            WHEN seat = 'AGENT:*' THEN json_extract(task, '$.claimant') END AS assignee
    FROM (
        SELECT e.source AS message_id, e.target AS seat, e.type AS type, seq, sender, sent_at,
            urgent, retracted, m.read_at AS own_read_at, m.archived_at AS own_archived_at,
            iif(e.type = 'SENT_TO', m.task, NULL) AS task,
            iif(json_valid(CAST(e.data AS TEXT)), CAST(e.data AS TEXT), NULL) AS edge,
            iif(e.type = 'DELIVERED_TO', 1, NOT EXISTS (
                SELECT 1 FROM Edges r WHERE r.source = e.source AND r.type = 'DELIVERED_TO'
                AND (e.target = 'AGENT:*' OR +r.target = e.target)
            )) AS listed
        FROM Edges e JOIN Messages m ON m.id = e.source
        WHERE e.type IN ('SENT_TO', 'DELIVERED_TO')
    )
);
DELETE FROM Mail;
INSERT OR IGNORE INTO Mail SELECT * FROM MailRows;
CREATE INDEX mail_unread ON Mail(seat, urgent DESC, sent_at, seq, sender, unread) WHERE unread;
CREATE INDEX tasks_open ON Mail(next_mover, sent_at, seq) WHERE next_mover IS NOT NULL;
CREATE INDEX tasks_by_originator ON Mail(sender, moved_at, seen_by, seen_at, moved_by)
    WHERE moved_at IS NOT NULL;
CREATE INDEX tasks_by_assignee ON Mail(assignee, moved_at, sender, seen_by, seen_at, moved_by)
    WHERE moved_at IS NOT NULL;

-- Finds the mail of the last hours, whoever sent it.
CREATE INDEX mail_by_time ON Mail(sent_at, seq, sender, read_at, type) WHERE type = 'SENT_TO';
