"""What the events and pending requests of 1.x mean."""

from collections.abc import Iterator

from threadrail.domain.events import (
    Answered,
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

ALWAYS_REACH = "in every session of this folder, until OpenCode restarts"
_NO_FAILURES = ("MessageAbortedError", "ContextOverflowError")  # a compaction follows the second


def permission(fields: Json, directory: str) -> UserRequest:
    details = fields.get("metadata", {})
    edit = [{"file": details.get("filepath", ""), "patch": details["diff"]}] if "diff" in details else None
    return UserRequest(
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


def questions(fields: Json, directory: str) -> UserRequest:
    asked = [
        Question(
            each["question"],
            [Option(option["label"], option.get("description", "")) for option in each["options"]],
            each.get("multiple", False),
            each.get("custom", True),
        )
        for each in fields["questions"]
    ]
    return UserRequest(id=fields["id"], session_id=fields["sessionID"], directory=directory, questions=asked)


def retry(status: Json) -> Retry:
    return Retry(status["message"], int(status["next"]))


def translate(event: Json) -> Iterator[Event]:
    data, directory = event["payload"].get("properties", {}), event.get("directory", "")
    match event["payload"]["type"].split("."):
        case ["server", "connected"]:
            yield Connected()
        case ["message", "part", "delta"]:  # reasoning too; the part's start has said which
            yield Delta(data["sessionID"], data["messageID"], data["partID"], "text", data["delta"])
        case ["message", "part", "updated"]:
            yield from _part(data["part"])
        case ["session", "status"] if data["status"]["type"] == "retry":
            yield Retrying(data["sessionID"], retry(data["status"]))
        case ["session", "status"]:
            yield (RunEnded if data["status"]["type"] == "idle" else RunStarted)(data["sessionID"])
        case ["session", "error"] if "sessionID" in data and data.get("error", {}).get("name") not in _NO_FAILURES:
            error = data.get("error", {})
            cause = error.get("data", {}).get("message") or error.get("name", "")
            yield RunFailed(data["sessionID"], cause.partition("\n    at ")[0])  # without its stack trace
        case ["permission", "asked"]:
            yield permission(data, directory)
        case ["question", "asked"]:
            yield questions(data, directory)
        case ["permission" | "question", "replied" | "rejected"]:
            yield Answered(data["requestID"])
        case ["sync"]:
            yield Written()


def _part(part: Json) -> Iterator[Event]:
    owner = part["sessionID"], part["messageID"]
    if part["type"] in ("text", "reasoning") and "time" in part:
        ended = "end" in part["time"]
        if ended:
            yield PartEnded(*owner, part["id"])
        else:
            yield Delta(*owner, part["id"], part["type"])
    elif part["type"] == "tool":
        state = part["state"]
        if state["status"] in ("completed", "error"):
            yield PartEnded(*owner, part["callID"])
            yield ToolEnded(part["sessionID"])
        elif isinstance(output := state.get("metadata", {}).get("output"), str):
            yield Delta(*owner, part["callID"], "output", output, replaces=True)
