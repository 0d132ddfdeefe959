"""Writes 3,000 sessions of Claude Code and Codex, of about 2 GB, one of which has 100,000 messages."""

import uuid
from datetime import UTC, datetime

import msgspec

from bench.corpus import SHAPES, Author, mark

SESSIONS = 3000
LONGEST = 100_000
USUAL_MESSAGES = 33
START_SECONDS = 1_790_000_000
CLAUDE_USAGE = {"input_tokens": 9, "cache_read_input_tokens": 41_000, "output_tokens": 320}
CODEX_USAGE = {"input_tokens": 41_000, "cached_input_tokens": 39_000, "output_tokens": 320}


def key_of(number):
    return str(uuid.UUID(int=number * 0x9E3779B97F4A7C15F39CC0605CEDC835 % (1 << 128)))


def write_transcripts(folder):
    """Session 0 is the long one. Every third is Codex's."""
    author = Author(SHAPES["reference"])
    for number in range(SESSIONS):
        size, key, project = author.length(USUAL_MESSAGES) + 1 if number else LONGEST, key_of(number), number % 40
        if number % 3 == 2:
            path, write = (
                folder / f".codex/sessions/2026/09/{number % 28 + 1:02}/rollout-2026-09-01T00-00-00-{key}.jsonl",
                _codex,
            )
        else:
            path, write = folder / f".claude/projects/-work-p{project}/{key}.jsonl", _claude
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            for index, record in enumerate(write(author, key, f"/work/p{project}", size)):
                time = datetime.fromtimestamp(START_SECONDS + number * 2000 + index, UTC)
                file.write(msgspec.json.encode({"timestamp": time} | record) + b"\n")


def _steps(author, size):
    """Gives a prompt's text, or a reply's text and its command's output."""
    for index in range(size):
        if index % 7 == 0:
            yield True, f"{mark(index)} {author.prose(25)}", None
        elif index % 7 == 6:
            yield False, f"{mark(index)} {author.answer()}", None
        else:
            yield False, f"{mark(index)} {author.prose(12)}", author.code(22)[1]


def _claude(author, key, directory, size):
    parent = None

    def line(kind, **fields):
        nonlocal parent
        earlier, parent = parent, key_of(author.random.getrandbits(100))
        common = {"cwd": directory, "sessionId": key, "version": "2.1.358", "gitBranch": "main", "isSidechain": False}
        return {"parentUuid": earlier, "type": kind, "uuid": parent} | fields | common

    for is_prompt, text, output in _steps(author, size):
        if is_prompt:
            yield line("user", message={"role": "user", "content": text})
            yield line("attachment", attachment={"type": "prompt_snapshot", "text": author.code(300)[1]})
            continue
        reply = {"id": f"msg_{parent}", "role": "assistant", "model": "claude-sonnet-4-5", "usage": CLAUDE_USAGE}
        yield line("assistant", message=reply | {"content": [{"type": "text", "text": text}]})
        if output:
            call = {"type": "tool_use", "id": f"toolu_{parent}", "name": "Bash", "input": {"command": "pytest -q"}}
            yield line("assistant", message=reply | {"content": [call]})
            result = {"tool_use_id": call["id"], "type": "tool_result", "content": output}
            yield line("user", message={"role": "user", "content": [result]}, toolUseResult={"stdout": output})
        yield {"type": "api-request", "sessionId": key, "body": author.code(45)[1]}


def _codex(author, key, directory, size):
    def line(kind, **payload):
        return {"type": kind, "payload": payload}

    def item(kind, item_id=None, **fields):
        item_id = item_id or key_of(author.random.getrandbits(100))
        return line("event_msg", type="item_completed", item={"type": kind, "id": item_id} | fields)

    meta = {"id": key, "cwd": directory, "cli_version": "0.173.0", "history_mode": "paginated"}
    yield line("session_meta", **meta, base_instructions={"text": author.prose(2000)})
    for index, (is_prompt, text, output) in enumerate(_steps(author, size)):
        if is_prompt:
            yield line("event_msg", type="task_started", turn_id=f"{key}-{index}")
            yield line("turn_context", model="gpt-5-codex", cwd=directory)
            yield line("response_item", type="message", role="user", content=[{"type": "input_text", "text": text}])
            yield item("UserMessage", content=[{"type": "text", "text": text}])
            continue
        call = f"call_{key}_{index}"
        yield item("AgentMessage", content=[{"type": "Text", "text": text}])
        yield line("response_item", type="message", role="assistant", content=[{"type": "output_text", "text": text}])
        if output:
            yield line(
                "response_item",
                type="function_call",
                name="exec_command",
                arguments='{"cmd":"pytest -q"}',
                call_id=call,
            )
        yield line("token_usage_record", response_id=f"resp_{call}", usage=CODEX_USAGE)
        if output:
            yield item("CommandExecution", call, aggregated_output=output, exit_code=0, status="completed")
            yield line("response_item", type="function_call_output", call_id=call, output=output)
    yield line("event_msg", type="task_complete")
