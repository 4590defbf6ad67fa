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
