-- The last move of each task, once for each of its two parties. With it, a check finds the moves
-- that a seat has not been shown without looking at those that it has.
CREATE VIEW MoveRows AS
SELECT message_id, party.value AS seat, moved_at,
    (SELECT value FROM json_each(seen_by) WHERE key = party.value) IS moved_at AS shown,
    (SELECT value FROM json_each(seen_at) WHERE key = party.value) AS shown_at,
    (SELECT value FROM json_each(moved_by) WHERE key = party.value) AS own_move_at
FROM Mail CROSS JOIN json_each(json_array(sender, nullif(assignee, sender))) party
WHERE +moved_at IS NOT NULL AND party.value IS NOT NULL;
CREATE TABLE Moves (
    message_id TEXT, seat, moved_at, shown, shown_at, own_move_at, PRIMARY KEY (message_id, seat)
) WITHOUT ROWID;
INSERT OR IGNORE INTO Moves SELECT * FROM MoveRows;
CREATE INDEX moves_not_shown ON Moves(seat, moved_at, shown) WHERE NOT shown;
CREATE INDEX moves_shown ON Moves(seat, shown_at, moved_at, shown) WHERE shown_at IS NOT NULL;
CREATE INDEX moves_made ON Moves(seat, own_move_at) WHERE own_move_at IS NOT NULL;

CREATE TRIGGER moves_insert AFTER INSERT ON Mail WHEN NEW.moved_at IS NOT NULL BEGIN
    INSERT INTO Moves SELECT * FROM MoveRows WHERE message_id = NEW.message_id
        ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER moves_delete AFTER DELETE ON Mail WHEN OLD.moved_at IS NOT NULL BEGIN
    DELETE FROM Moves WHERE message_id = OLD.message_id;
END;

-- Finds the open tasks that were sent to all, and that nobody has claimed.
CREATE INDEX tasks_unclaimed ON Mail(seat, assignee, next_mover)
    WHERE seat = 'AGENT:*' AND assignee IS NULL AND next_mover IS NOT NULL;

-- Finds a seat's turns that are running, have died or were interrupted.
CREATE INDEX turns_not_completed ON Turns(seat, started_at, ending, ended_at, read_mail_at)
    WHERE ending IS NOT 'completed';

-- These find the newest moves of tasks and the newest turns, whoever made them, for `log`.
CREATE INDEX tasks_by_move ON Mail(moved_at) WHERE moved_at IS NOT NULL;
CREATE INDEX turns_by_end ON Turns(ended_at);
