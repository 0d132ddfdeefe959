"""The access token, and the lesser secrets that follow from it."""

import secrets
import time
from dataclasses import dataclass, field

from threadrail_shared import keys

CODE_SECONDS = 120


@dataclass(frozen=True, repr=False)
class Credentials:
    """The token and the page key last. All else is good for one launch only."""

    token: str
    origin: str  # where this machine reaches the server
    launch_id: str = field(default_factory=lambda: secrets.token_hex(16))

    def __post_init__(self) -> None:
        if not self.token.strip():
            raise ValueError("The access token is empty.")

    @property
    def cookie_name(self) -> str:
        """Servers on other ports share the cookie jar, so each has a name of its own."""
        return f"threadrail_{keys.derive(self.token, 'name')[:8]}"

    @property
    def page_key(self) -> str:
        """What a signed-in browser keeps in its storage. It loads pages."""
        return keys.derive(self.token, "page")

    @property
    def launch_key(self) -> str:
        """What a running page, or a command, sends."""
        return keys.launch_key(self.page_key, self.origin, self.launch_id)

    @property
    def agent_token(self) -> str:
        """What an agent's program sends to /mcp. It goes on sending it to that port after we have stopped."""
        return keys.derive(self.token, "agent", self.launch_id)

    def new_code(self) -> str:
        """Makes a code that signs one browser in, soon. Other users can read a browser's command line."""
        claim = f"{int(time.time()) + CODE_SECONDS}-{secrets.token_hex(8)}"
        return f"{claim}.{keys.derive(self.launch_key, 'code', claim)}"

    def is_current_code(self, code: str) -> bool:
        claim, _, signature = code.partition(".")
        if not keys.matches(signature, keys.derive(self.launch_key, "code", claim)):
            return False
        expiry, _, _ = claim.partition("-")
        return time.time() <= int(expiry)
