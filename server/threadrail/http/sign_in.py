"""Trades a token or a code in a page's address for the page key."""

from urllib.parse import quote, urlencode

from starlette.requests import HTTPConnection
from starlette.responses import RedirectResponse, Response

from threadrail.domain.credentials import Credentials
from threadrail_shared import keys

COOKIE_VALUE = "signed-in"
COOKIE_SECONDS = 400 * 24 * 3600


class SignIn:
    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials
        self._used_codes: set[str] = set()

    def accept(self, request: HTTPConnection) -> bool:
        """Tells whether the address signs its visitor in, and uses up its code."""
        if keys.matches(request.query_params.get("token", "").strip(), self._credentials.token):
            return True
        code = request.query_params.get("code", "")
        if code in self._used_codes or not self._credentials.is_current_code(code):
            return False
        self._used_codes.add(code)
        return True

    def redirect(self, request: HTTPConnection, *, secure: bool) -> Response:
        """Leads to the same page, with the key in the fragment, which no server is sent."""
        address = quote(request.scope["path"])
        others = [item for item in request.query_params.multi_items() if item[0] not in ("token", "code")]
        if others:
            address += f"?{urlencode(others)}"
        response = RedirectResponse(f"{address}#key={self._credentials.page_key}", 303)
        # Cookies reach every port of a host, so this one only chooses the status of the empty shell.
        response.set_cookie(self._credentials.cookie_name, COOKIE_VALUE, COOKIE_SECONDS, httponly=True, secure=secure)
        return response
