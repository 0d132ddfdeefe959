"""`threadrail run`: sends a prompt through the running server, as any script could."""

import secrets
from collections.abc import Callable
from enum import IntEnum
from typing import Any

import httpx2

from threadrail.cli.running import RunningServer
from threadrail.domain.errors import Refusal
from threadrail_shared import keys
from threadrail_shared.places import segment

Json = dict[str, Any]

WAIT_SECONDS = 60
ANSWER_SECONDS = 120
PROOF_SECONDS = 15


_NOTES = {
    "waiting": "The run waits for a permission or an answer",
    "cut_off": "The answer was cut off at the model’s limit",
    "failed": "The run failed: {}",
    "stopped": "The run was stopped",
    "unfinished": "The run did not finish",
}


class Exit(IntEnum):
    SUCCEEDED = 0
    FAILED = 1
    INVALID = 2
    WAITING = 3
    INTERRUPTED = 4
    UNSETTLED = 5  # repeat the command with the same --id


class Remote:
    """Talks to the running server, once that has proved to be ours, with a key that ends with its launch."""

    def __init__(self, server: RunningServer) -> None:
        self.origin = server.origin
        self._credentials = server.credentials
        self._http = httpx2.Client(base_url=self.origin, timeout=ANSWER_SECONDS, trust_env=False)

    def verify(self) -> None:
        challenge = secrets.token_hex(16)
        try:
            answer = self._http.get(keys.LAUNCH_PATH, params={"challenge": challenge}, timeout=PROOF_SECONDS)
        except httpx2.HTTPError:
            raise Refusal("unavailable", "Threadrail’s server does not answer.") from None
        key = self._credentials.launch_key
        if keys.proven_key(self._credentials.page_key, self.origin, challenge, answer.text) != key:
            raise Refusal("unavailable", f"Another program answers at {self.origin}, so nothing was sent.")
        self._http.headers[keys.KEY_HEADER] = key

    def call(self, method: str, path: str, **options: Any) -> Json:
        if keys.KEY_HEADER not in self._http.headers:
            self.verify()
        try:
            answer: Json = self._http.request(method, path, **options).json()
        except (httpx2.HTTPError, ValueError):
            raise Refusal("unavailable", "Threadrail’s server does not answer.") from None
        if answer.get("reason") == "unauthorized":
            raise Refusal("unavailable", "Threadrail’s server was restarted.")
        if answer.get("status") == "blocked":
            raise Refusal(answer["reason"], answer["message"])
        return answer

    def close(self) -> None:
        self._http.close()

    def start(self, text: str, directory: str, model: str | None, key: str) -> Json:
        provider, _, name = (model or "").strip().partition("/")
        if not name:  # no model, or one without its provider
            offer = self.call("POST", "/api/models", json={"directory": directory})
            chosen = next((each for each in offer["models"] if provider in ("", each["modelID"])), None)
            if chosen is None:
                names = ", ".join(f"{each['providerID']}/{each['modelID']}" for each in offer["models"][:20])
                raise Refusal("invalid", offer["problem"] or f"No such model is offered. These are: {names}.")
            provider, name = chosen["providerID"], chosen["modelID"]
        request = {"input": {"type": "prompt"}, "directory": directory, "messageID": key}
        content = {"model": {"providerID": provider, "modelID": name}, "parts": [{"type": "text", "text": text}]}
        return self.call("POST", "/api/conversations", json=request | content)

    def wait(self, session_id: str) -> Json:
        while True:
            query = {"timeout": WAIT_SECONDS, "descendants": True}
            waited = self.call("GET", f"/api/sessions/{segment(session_id)}/wait", params=query)
            if waited["outcome"] != "running":
                return waited


def run_prompt(
    remote: Remote,
    text: str,
    directory: str,
    model: str | None,
    key: str | None,
    *,
    wait: bool,
    note: Callable[[str], None],
) -> tuple[Exit, Json, str]:
    """Gives the exit code, the result as JSON, and the result as text."""
    key = key or f"cli_{secrets.token_hex(8)}"
    result: Json = {"ok": False, "messageID": key}
    try:
        result = remote.start(text, directory, model, key)
        if not result["ok"]:
            permanent = result["phase"] in ("validate", "conflict") or result.get("ambiguous") is False
            raise Refusal("invalid" if permanent else "upstream", "; ".join(result.get("errors") or [result["error"]]))
        session_id = result["session"]["id"]
        page = f"{remote.origin}/s/{segment(session_id)}"
        if not wait:
            return Exit.SUCCEEDED, result, page
        result |= remote.wait(session_id)
    except Refusal as refusal:
        code, advice = Exit.INVALID, ""
        if refusal.is_temporary:
            code, advice = Exit.UNSETTLED, f" To try again safely, add: --id {key}"
        note(f"Error: {refusal.message}{advice}")
        return code, {"error": refusal.message} | result, ""
    code = Exit[result["outcome"].upper()]
    if result["state"] in _NOTES:
        note(f"{_NOTES[result['state']].format(result['error'] or 'no cause was given')}. See {page}")
    return code, result, result["answer"] or ""
