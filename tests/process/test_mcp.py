import json
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.support.graph import GraphWriter
from tests.support.processes import PROGRAM
from wake_daemon import verify_wake
from wake_daemon.process.clock import wall_clock


@pytest.fixture
def graph(machine):
    return GraphWriter(machine.graph_path)


def over_stdio(machine, seat, *options):
    env = machine.environment(NEO_AGENT_IDENTITY=seat)
    return Client(StdioServerParameters(command=PROGRAM, args=["mcp", *options], env=env))


@asynccontextmanager
async def over_http(url, token):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        yield client


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.structured_content


async def refusal(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    return result.content[0].text


async def test_every_tool_works_on_stdio_and_a_signed_wake_arrives(machine, graph, sink):
    machine.daemon()
    async with over_stdio(machine, "planner") as planner, over_stdio(machine, "builder") as builder:
        tools = (await planner.list_tools()).tools
        assert len(tools) == 14
        assert all("\n" not in tool.description for tool in tools)

        route = await call(
            builder,
            "manage_wake_subscription",
            action="subscribe",
            trigger="SENT_TO_ME",
            harnessTarget="a2a-webhook",
            harnessTargetMetadata={"url": sink.url},
        )
        mail = {"to": "@builder", "subject": "[1]", "body": "null", "task": {"state": "Submitted"}}
        assert "Unauthorized: Cannot send to @builder" in await refusal(
            planner, "add_message", **mail
        )
        await call(builder, "grant_permission", to="@planner", scope="CAN_REPLY_TO")
        assert len((await call(planner, "list_permissions"))["capabilities"]) == 1
        message = (await call(planner, "add_message", **mail))["messageId"]
        wake = sink.next()
        digest = verify_wake(wake.body, wake.headers, route["signingKey"], now_ms=wall_clock())
        assert digest.payload.source_event_ids == (message,)

        inbox = await call(builder, "list_messages", status="unread")
        assert (inbox["messages"][0]["subject"], "Do the tasks" in inbox["notice"]) == (
            "[1]",
            True,
        )
        assert (await call(builder, "get_message", messageId=message))["body"] == "null"
        assert (await call(builder, "mark_read", messageId=message))["status"] == "read"
        assert len((await call(builder, "mark_read", messageId=[message]))["results"]) == 1
        assert (await call(builder, "transition_task", taskId=message, newState="Working"))[
            "success"
        ]
        assert (await call(builder, "archive_message", messageId=message))["status"] == "archived"
        assert (await call(planner, "delete_message", messageId=message))["status"] == "retracted"
        assert (await call(builder, "revoke_permission", to="planner", scope="CAN_REPLY_TO"))[
            "success"
        ]


async def test_the_core_tools_are_five_with_small_schemas(machine, graph):
    async with over_stdio(machine, "builder", "--tools", "core") as builder:
        tools = (await builder.list_tools()).tools
        names = ["check_inbox", "add_message", "get_message", "transition_task", "list_seats"]
        assert [tool.name for tool in tools] == names
        listed = [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in tools]
        assert len(json.dumps(listed, separators=(",", ":"))) < 3500

        assert "taggedConcepts" not in tools[1].input_schema["properties"]
        note = {"to": "@me", "subject": "s", "body": "", "taggedConcepts": ["db"]}
        sent = await call(builder, "add_message", **note)
        assert graph.properties(sent["messageId"])["taggedConcepts"] == ["db"]
        assert "@builder has no route" in sent["warning"]
        reminder = await call(builder, "add_message", **note, deliverInSeconds=60)
        assert (reminder["status"], reminder["unread"]) == ("scheduled", 1)
        seats = {each["seat"]: each for each in (await call(builder, "list_seats"))["seats"]}
        assert (seats["@builder"]["state"], seats["@planner"]["lastSeenAt"]) == ("no-route", None)
        assert seats["@builder"]["lastSeenAt"] == sent["sentAt"]
        assert "Unknown tool" in await refusal(builder, "list_permissions")


async def test_mail_reaches_a_running_turn(machine, graph):
    async with over_stdio(machine, "builder") as builder:
        turn = await call(builder, "record_turn_presence", action="start", turnId="t1")
        assert (turn["status"], "unread" in turn) == ("active", False)
        message = graph.send()
        assert (await call(builder, "list_permissions"))["unread"] == 1
        assert (await call(builder, "manage_wake_subscription", action="list"))["unread"] == 1
        assert (await call(builder, "check_inbox"))["messages"][0]["messageId"] == message
        turn = await call(
            builder, "record_turn_presence", action="terminal", terminalState="aborted"
        )
        assert (turn["turnId"], turn["terminalState"], "unread" in turn) == ("t1", "aborted", False)


async def test_over_http_a_token_acts_only_as_its_own_seat(machine, graph):
    tokens = {
        seat: machine.json("token", "mint", seat)["token"] for seat in ("builder", "reviewer")
    }
    assert not any(token in str(graph.dump()) for token in tokens.values())
    server = machine.spawn("mcp", "--listen", "127.0.0.1:0", WAKE_AGENT_IDENTITY="@builder")
    url, message = server.expect("mcp.ready")["url"], graph.send(subject="hush")
    async with (
        over_http(url, tokens["builder"]) as builder,
        over_http(url, tokens["reviewer"]) as other,
    ):
        assert (await call(builder, "list_messages"))["totalCount"] == 1
        assert (await call(other, "list_messages"))["totalCount"] == 0
        assert "Unauthorized" in await refusal(other, "list_messages", to="@builder")
        for tool in ("get_message", "mark_read", "archive_message", "delete_message"):
            assert "Unauthorized" in await refusal(other, tool, messageId=message)
        forged = {"to": "AGENT:*", "subject": "hush", "body": "\1" * 2**20, "from": "@builder"}
        sent = await call(other, "add_message", **forged)
        assert sent["ignored"].startswith("Ignored from; the arguments are to, subject")
        assert graph.properties(sent["messageId"])["from"] == "@reviewer"

    assert machine.json("token", "revoke", "@reviewer")["revoked"] == 1
    async with httpx2.AsyncClient(trust_env=False) as http:
        for headers in ({}, {"Authorization": f"Bearer {tokens['reviewer']}"}):
            assert (await http.post(url, json={}, headers=headers)).status_code == 401
    assert server.stop() == 0
    assert "hush" not in "".join(server.lines)
