"""The key that the page sends. It is good for one launch of the server, and goes only to a server that has it too."""

import secrets

import js
from pyodide.ffi import JsException

from threadrail_shared import keys
from threadrail_shared.replies import LaunchFields
from threadrail_web.core.sessions import RequestFailed
from threadrail_web.ui.browser import storage

NO_ANSWER = "Threadrail’s server does not answer."
OTHER_SERVER = "Another server answers at this address now. Open the link that threadrail prints."


class Access:
    def __init__(self) -> None:
        self._page_key = ""
        self._origin = ""
        self._key = ""
        self._trusted = False

    def start(self, launch: LaunchFields) -> None:
        """Trusts the launch that has sent this page."""
        self._page_key = storage.page_key()
        self._origin = launch["origin"]
        self._key = keys.launch_key(self._page_key, self._origin, launch["id"])
        self._trusted = True

    def distrust(self) -> None:
        """Stops sending the key: the server may have stopped, and any program may have its port now."""
        self._trusted = False

    async def key(self) -> str:
        if not self._trusted:
            self._key = await self._key_of_current_launch()
            self._trusted = True
        return self._key

    def signed(self, url: str) -> str:
        return keys.signed_url(self._key, url)

    async def _key_of_current_launch(self) -> str:
        challenge = secrets.token_hex(16)
        try:
            response = await js.fetch(f"{keys.LAUNCH_PATH}?challenge={challenge}")
            content = await response.text()
        except JsException:
            raise RequestFailed("offline", NO_ANSWER) from None
        if response.status >= 500:  # a proxy answers for a server that is down
            raise RequestFailed("offline", NO_ANSWER)
        key = keys.proven_key(self._page_key, self._origin, challenge, content)
        if key is None:
            raise RequestFailed("offline", OTHER_SERVER)
        return key


access = Access()
