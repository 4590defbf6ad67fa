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

-- `Mail` gains what a check of the inbox asks: which mail is unread and urgent and, on a task's
-- SENT_TO row, who has the task, who must move it next and who has seen its last move. The
-- triggers of version 1 fill every column from this view.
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
    iif(is_open, json_extract(message, '$.properties.task.expiresAt'), NULL) AS expires_at,
    listed,
    json_extract(message, '$.properties.priority') IS 'high' AS urgent,
    retracted,
    listed AND NOT retracted AND coalesce(read_at, 0) IN (0, '')
        AND coalesce(archived_at, 0) IN (0, '') AS unread,
    iif(is_task, assignee, NULL) AS assignee,
    iif(is_task AND is_open AND NOT retracted,
        iif(state = 'InputRequired', sender, coalesce(assignee, sender)), NULL) AS next_mover,
    iif(is_task, json_extract(message, '$.properties.lastModifiedAt'), NULL) AS moved_at,
    iif(is_task AND json_type(message, '$.properties.taskSeenBy') = 'object',
        json_extract(message, '$.properties.taskSeenBy'), NULL) AS seen_by,
    iif(is_task AND json_type(message, '$.properties.taskSeenAt') = 'object',
        json_extract(message, '$.properties.taskSeenAt'), NULL) AS seen_at,
    iif(is_task AND json_type(message, '$.properties.taskMovedBy') = 'object',
        json_extract(message, '$.properties.taskMovedBy'), NULL) AS moved_by
FROM (
    SELECT *,
        json_extract(message, '$.properties.from') AS sender,
        json_extract(message, '$.properties.sentAt') AS sent_at,
        json_extract(marks, '$.properties.readAt') AS read_at,
        json_extract(marks, '$.properties.archivedAt') AS archived_at,
        coalesce(json_extract(message, '$.properties.retracted'), 0) NOT IN (0, '') AS retracted,
        json_extract(message, '$.properties.task.state') AS state,
        json_extract(message, '$.properties.task.state')
            IN ('Submitted', 'Working', 'InputRequired') AS is_open,
        iif(type = 'SENT_TO', json_type(message, '$.properties.task') = 'object', 0) AS is_task,
        CASE WHEN seat GLOB '@*' THEN seat
            WHEN seat = 'AGENT:*'
                AND json_extract(message, '$.properties.taskAssignmentAuthority') = 'memory-core.v1'
            THEN json_extract(message, '$.properties.task.assignee') END AS assignee
    FROM (
        SELECT e.source AS message_id, e.target AS seat, e.type AS type, m.rowid AS seq,
            iif(json_valid(CAST(m.data AS TEXT)), CAST(m.data AS TEXT), NULL) AS message,
            iif(e.type = 'DELIVERED_TO',
                iif(json_valid(CAST(e.data AS TEXT)), CAST(e.data AS TEXT), NULL),
                iif(json_valid(CAST(m.data AS TEXT)), CAST(m.data AS TEXT), NULL)) AS marks,
            iif(e.type = 'DELIVERED_TO', 1, NOT EXISTS (
                SELECT 1 FROM Edges r WHERE r.source = e.source AND r.type = 'DELIVERED_TO'
                AND (e.target = 'AGENT:*' OR +r.target = e.target)
            )) AS listed
        FROM Edges e JOIN Nodes m ON m.id = e.source
        WHERE e.type IN ('SENT_TO', 'DELIVERED_TO')
    )
    WHERE json_extract(message, '$.label') = 'MESSAGE'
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
