"""The lines of a rollout. Every field may be missing.

Up to release 0.146 text is stored both as an event and as an item of the model's input. Since then, files are
*paginated*: each thing that the user saw is one completed item.
"""

import re
from typing import Any

import msgspec
from msgspec import Raw, Struct

from threadrail.sources.common.decoding import ANY, decode, objects_in, text_in

CALLS = frozenset({"function_call", "custom_tool_call", "local_shell_call", "tool_search_call"})
OUTPUTS = frozenset({"function_call_output", "custom_tool_call_output", "tool_search_output"})
CALL_EVENTS = frozenset({"patch_apply_end", "exec_command_end", "mcp_tool_call_end", "collab_agent_spawn_end"})

_REQUEST = re.compile(r"^## My request(?: for Codex)?:?[ \t]*\n?", re.MULTILINE)
_NOTHING = Raw(b"null")


class Tokens(Struct, frozen=True, gc=False):
    """Cached tokens are part of the input, and reasoning is part of the output."""

    input_tokens: int = 0
    cached_input_tokens: int = 0
    cache_write_input_tokens: int = 0
    output_tokens: int = 0
    reasoning_output_tokens: int = 0


class TokenCounts(Struct, gc=False):
    total_token_usage: Tokens = Tokens()
    last_token_usage: Tokens = Tokens()


class Item(Struct, gc=False):
    type: str = ""
    id: str | None = None
    client_id: str | None = None
    status: Any = None
    source: Any = None
    content: Raw = _NOTHING


class Base(Struct, frozen=True):
    """The part of an earlier file that a file goes on from."""

    thread_id: str  # the name of that file, which is the thread's ID only for its first
    end_byte_offset: int


class Payload(Struct, gc=False):
    """The fields that sorting a line into its message needs, of every type of line."""

    type: str = ""
    id: str | None = None
    role: str | None = None
    name: str | None = None
    call_id: str | None = None
    turn_id: str | None = None
    client_id: str | None = None
    response_id: str | None = None
    kind: Any = None
    model: str | None = None
    item: Item | None = None
    info: TokenCounts | None = None
    usage: Tokens | None = None
    error: Any = None
    num_turns: int = 0
    history_mode: str | None = None
    history_base: Base | None = None
    message: Raw = _NOTHING
    arguments: Raw = _NOTHING
    output: Raw = _NOTHING


class Head(Struct, gc=False):
    type: str = ""
    timestamp: str | None = None
    payload: Payload | None = None


HEAD = msgspec.json.Decoder(Head)


def texts_in(content: object) -> str:
    """Joins the texts of content that is a string or a list of blocks."""
    if isinstance(content, str):
        return content
    return "\n".join(filter(None, (text_in(block.get("text")) for block in objects_in(content))))


def prompt_in(payload: Payload) -> str | None:
    """Gives the text of a line that is a prompt. Input in the user's name is not used, since much of it is injected."""
    if payload.type == "user_message" and payload.kind in (None, "plain"):
        return text_in(decode(ANY, payload.message))
    if payload.item and payload.item.type == "UserMessage":
        return texts_in(decode(ANY, payload.item.content))
    return None


def without_editor_context(text: str) -> tuple[str, str]:
    """Parts a prompt into what the user typed and what their editor put before it."""
    request = _REQUEST.search(text) if text.lstrip().startswith("# ") else None
    return (text[request.end() :], text[: request.start()].strip()) if request else (text, "")
