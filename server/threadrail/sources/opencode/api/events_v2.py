"""What the events and pending requests of 2.x mean."""

import json
from collections.abc import Iterator

from threadrail.domain.events import (
    Answered,
    CommandEnded,
    CommandStarted,
    Condition,
    Connected,
    Delta,
    Event,
    Option,
    PartEnded,
    Question,
    Retrying,
    RunEnded,
    RunFailed,
    RunStarted,
    ToolEnded,
    UserRequest,
    Written,
)
from threadrail.domain.model import Retry
from threadrail.sources.opencode.api.client import Json
from threadrail.sources.opencode.storage.tools import file_changes

ALWAYS_REACH = "in every session of this project, for good"
NO_SESSION = "global"  # owns the questions of a tool server
VISITED = "I have done that"


def permission(fields: Json, directory: str) -> UserRequest:
    return UserRequest(
        id=fields["id"],
        session_id=fields["sessionID"],
        directory=directory,
        action=fields["action"],
        resources=fields["resources"],
        always=fields.get("save", ()),
        reach=ALWAYS_REACH,
        call=(fields["source"]["messageID"], fields["source"]["id"]) if fields.get("source") else None,
        message=fields.get("message", ""),
        changes=file_changes(fields.get("metadata", {}).get("files")),
    )


def form(fields: Json, directory: str) -> UserRequest:
    about, by_key = fields.get("metadata", {}), {field["key"]: field for field in fields["fields"]}
    is_tool = about.get("kind") == "question"
    return UserRequest(
        id=fields["id"],
        session_id=fields["sessionID"],
        directory=directory,
        asker=about.get("server", ""),
        message="" if is_tool else about.get("message") or fields.get("title", ""),
        questions=[_question(field, by_key, is_tool) for field in fields["fields"] if not field.get("hidden")],
    )


def _options(field: Json) -> list[Option]:
    if field["type"] == "boolean":
        return [Option("Yes", value="true"), Option("No", value="false")]
    if field["type"] == "external":
        return [Option(VISITED, value="true")]
    return [Option(each["label"], each.get("description", ""), each["value"]) for each in field.get("options", ())]


def _label(field: Json, value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    return next((option.label for option in _options(field) if option.value == text), text)


def _question(field: Json, by_key: dict[str, Json], is_tool: bool) -> Question:
    options, default, is_link = _options(field), field.get("default", []), field["type"] == "external"
    conditions = [each for each in field.get("when", ()) if not by_key.get(each["key"], {"hidden": True}).get("hidden")]
    return Question(
        field.get("description") or field.get("title") or ("Open this page" if is_link else field["key"]),
        options,
        multiple=field["type"] == "multiselect",
        custom=field.get("custom", not options),
        key=field["key"],
        kind="boolean" if is_link else field["type"],
        required=is_tool or is_link or field.get("required", False),
        default=[_label(field, each) for each in (default if isinstance(default, list) else [default])],
        url=field.get("url"),
        when=[
            Condition(each["key"], _label(by_key[each["key"]], each["value"]), each["op"] == "eq")
            for each in conditions
        ],
    )


def translate(event: Json) -> Iterator[Event]:
    data, directory = event.get("data", {}), event.get("location", {}).get("directory", "")
    match event["type"].split("."):
        case ["server", "connected"]:
            yield Connected()
        case ["session", "text" | "reasoning" as kind, stage]:
            part = data["sessionID"], data["assistantMessageID"], f"{kind}:{data['ordinal']}"
            yield PartEnded(*part) if stage == "ended" else Delta(*part, kind, data.get("delta", ""))
        case ["session", "tool", "success" | "failed"]:
            yield PartEnded(data["sessionID"], data["assistantMessageID"], data["id"])
            yield ToolEnded(data["sessionID"])
        case ["session", "retry", "scheduled"]:
            yield Retrying(data["sessionID"], Retry(data["error"]["message"], int(data["at"])))
        case ["session", "shell", "started"]:
            yield CommandStarted(data["sessionID"], data["shell"]["id"])
        case ["session", "shell", "ended"]:
            yield CommandEnded(data["sessionID"], data["shell"]["id"])
        case ["session", "execution" | "step", "started"]:
            yield RunStarted(data["sessionID"])
        case ["session", "execution", "succeeded" | "failed" | "interrupted" as outcome]:
            if outcome == "failed":
                yield RunFailed(data["sessionID"], data.get("error", {}).get("message", ""))
            yield RunEnded(data["sessionID"])
        case ["permission", "asked"]:
            yield permission(data, directory)
        case ["form", "created"]:
            yield form(data["form"], directory)
        case ["permission" | "form", _] if request_id := data.get("requestID", data.get("id")):
            yield Answered(request_id)
    if "durable" in event:
        yield Written()
