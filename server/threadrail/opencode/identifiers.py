"""IDs in OpenCode's own form, from this machine's clock, since older releases order by them."""

import secrets
import time

_TIME_MASK = (1 << 48) - 1


def _stamp() -> int:
    return (time.time_ns() // 1_000_000) << 12


def new_message_id() -> str:
    return f"msg_{_stamp() & _TIME_MASK:012x}{secrets.token_hex(7)}"


def new_session_id() -> str:
    return f"ses_{~_stamp() & _TIME_MASK:012x}{secrets.token_hex(7)}"
