"""The page that a browser gets first. It holds no user data, and fetches the real page with the stored key."""

import base64
import hashlib

from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import request_response
from starlette.types import ASGIApp

from threadrail.http.access import content_policy
from threadrail.pages.assets import Assets
from threadrail.render.static_files import STATIC
from threadrail.render.templating import page_response

WRONG_TOKEN = "That token is not this server’s."
STALE_CODE = "That link has been used already, or is too old."


def shell_page(assets: Assets, cookie_name: str) -> ASGIApp:
    # The script is inline, since a request for it would delay the first screen.
    script = (STATIC / "shell.js").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()

    def respond(request: Request) -> Response:
        status = 401
        if cookie_name in request.cookies:
            status = 200
        problem = ""
        if "token" in request.query_params:
            problem = WRONG_TOKEN
        elif "code" in request.query_params:
            problem = STALE_CODE
        boot = assets.boot(assets.build)._asdict()
        response = page_response("shell.html", status=status, script=Markup(script), boot=boot, problem=problem)
        response.headers["content-security-policy"] = content_policy(f"'sha256-{digest}'")
        return response

    return request_response(respond)
