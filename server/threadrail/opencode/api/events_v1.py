"""What the events and pending requests of 1.x mean."""

from collections.abc import Iterator

from threadrail.model import Retry
from threadrail.opencode.api import agent
from threadrail.opencode.api.client import Json
from threadrail.opencode.storage.tools import file_changes

ALWAYS_REACH = "in every session of this folder, until OpenCode restarts"
_NO_FAILURES = ("MessageAbortedError", "ContextOverflowError")  # a compaction follows the second


def permission(fields: Json, directory: str) -> agent.Request:
    details = fields.get("metadata", {})
    edit = [{"file": details.get("filepath", ""), "patch": details["diff"]}] if "diff" in details else None
    return agent.Request(
        id=fields["id"],
        session_id=fields["sessionID"],
        directory=directory,
        action=fields["permission"],
        resources=fields["patterns"],
        always=fields.get("always", ()),
        reach=ALWAYS_REACH,
        call=(fields["tool"]["messageID"], fields["tool"]["callID"]) if fields.get("tool") else None,
        changes=file_changes(details.get("files", edit)),
    )


def questions(fields: Json, directory: str) -> agent.Request:
    asked = [
        agent.Question(
            each["question"],
            [agent.Option(option["label"], option.get("description", "")) for option in each["options"]],
            each.get("multiple", False),
            each.get("custom", True),
        )
        for each in fields["questions"]
    ]
    return agent.Request(id=fields["id"], session_id=fields["sessionID"], directory=directory, questions=asked)


def retry(status: Json) -> Retry:
    return Retry(status["message"], int(status["next"]))


def translate(event: Json) -> Iterator[agent.Event]:
    data, directory = event["payload"].get("properties", {}), event.get("directory", "")
    match event["payload"]["type"].split("."):
        case ["server", "connected"]:
            yield agent.Connected()
        case ["message", "part", "delta"]:  # reasoning too; the part's start has said which
            yield agent.Delta(data["sessionID"], data["messageID"], data["partID"], "text", data["delta"])
        case ["message", "part", "updated"]:
            yield from _part(data["part"])
        case ["session", "status"] if data["status"]["type"] == "retry":
            yield agent.Retrying(data["sessionID"], retry(data["status"]))
        case ["session", "status"]:
            yield (agent.RunEnded if data["status"]["type"] == "idle" else agent.RunStarted)(data["sessionID"])
        case ["session", "error"] if "sessionID" in data and data.get("error", {}).get("name") not in _NO_FAILURES:
            error = data.get("error", {})
            cause = error.get("data", {}).get("message") or error.get("name", "")
            yield agent.RunFailed(data["sessionID"], cause.partition("\n    at ")[0])  # without its stack trace
        case ["permission", "asked"]:
            yield permission(data, directory)
        case ["question", "asked"]:
            yield questions(data, directory)
        case ["permission" | "question", "replied" | "rejected"]:
            yield agent.Answered(data["requestID"])
        case ["sync"]:
            yield agent.Written()


def _part(part: Json) -> Iterator[agent.Event]:
    owner = part["sessionID"], part["messageID"]
    if part["type"] in ("text", "reasoning") and "time" in part:
        ended = "end" in part["time"]
        yield agent.PartEnded(*owner, part["id"]) if ended else agent.Delta(*owner, part["id"], part["type"])
    elif part["type"] == "tool":
        state = part["state"]
        if state["status"] in ("completed", "error"):
            yield agent.PartEnded(*owner, part["callID"])
            yield agent.ToolEnded(part["sessionID"])
        elif isinstance(output := state.get("metadata", {}).get("output"), str):
            yield agent.Delta(*owner, part["callID"], "output", output, replaces=True)
