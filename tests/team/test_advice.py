from contextlib import closing

from wake_daemon.mailbox.alerts import send_refusal_alert
from wake_daemon.storage.graph.connection import open_graph


async def test_a_refusal_in_a_team_points_to_the_team_file(rig):
    rig.graph.seat("@owner")
    rig.graph.seat("@tester", inTeam=True)
    with closing(open_graph(rig.graph.path, write=True)) as db:
        send_refusal_alert(db, "@owner", "@tester", "execute", "execute", lambda: rig.now)
        query = "SELECT json_extract(data, '$.properties.bodyText') FROM Nodes WHERE id GLOB 'M*'"
        [(body,)] = db.execute(query)
    assert 'add "execute" to its `allow` in wake.toml' in body
