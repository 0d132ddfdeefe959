"""What the events and pending requests of 2.x mean."""

from collections.abc import Iterator

from threadrail.opencode.api import agent
from threadrail.opencode.api.client import Json
from threadrail.opencode.storage.tools import file_changes


def permission(fields: Json, directory: str) -> agent.Request:
    return agent.Request(
        id=fields["id"],
        session_id=fields["sessionID"],
        directory=directory,
        action=fields["action"],
        resources=fields["resources"],
        always=fields.get("save", ()),
        changes=file_changes(fields.get("metadata", {}).get("files")),
    )


def form(fields: Json, directory: str) -> agent.Request:
    questions = [_question(field) for field in fields["fields"] if not field.get("hidden")]
    return agent.Request(id=fields["id"], session_id=fields["sessionID"], directory=directory, questions=questions)


def _question(field: Json) -> agent.Question:
    options = [
        agent.Option(each["label"], each.get("description", ""), each["value"]) for each in field.get("options", ())
    ]
    if field["type"] == "boolean":
        options = [agent.Option("Yes", value="true"), agent.Option("No", value="false")]
    text = field.get("description") or field.get("title") or field["key"]
    return agent.Question(
        text, options, field["type"] == "multiselect", field.get("custom", not options), field["key"], field["type"]
    )


def translate(event: Json) -> Iterator[agent.Event]:
    data, directory = event.get("data", {}), event.get("location", {}).get("directory", "")
    match event["type"].split("."):
        case ["server", "connected"]:
            yield agent.Connected()
        case ["session", "text" | "reasoning" as kind, stage]:
            part = data["sessionID"], data["assistantMessageID"], f"{kind}:{data['ordinal']}"
            yield agent.PartEnded(*part) if stage == "ended" else agent.Delta(*part, kind, data.get("delta", ""))
        case ["session", "tool", "success" | "failed"]:
            yield agent.PartEnded(data["sessionID"], data["assistantMessageID"], data["id"])
        case ["session", "execution", "started"]:
            yield agent.RunStarted(data["sessionID"])
        case ["session", "execution", "succeeded" | "failed" | "interrupted" as outcome]:
            if outcome == "failed":
                yield agent.RunFailed(data["sessionID"])
            yield agent.RunEnded(data["sessionID"])
        case ["permission", "asked"]:
            yield permission(data, directory)
        case ["form", "created"]:
            yield form(data["form"], directory)
        case ["permission" | "form", _] if request_id := data.get("requestID", data.get("id")):
            yield agent.Answered(request_id)
    if "durable" in event:
        yield agent.Written()
