"""How the server and its clients derive keys and signatures. None of them reveals the secret that it comes from."""

import hmac
import json
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

KEY_HEADER = "x-threadrail-key"
SOCKET_PROTOCOL = "threadrail"  # a WebSocket cannot set headers, so it offers its key as a second protocol
SIGNATURE_PARAMETER = "signature"
LAUNCH_PATH = "/ui/launch"


def derive(secret: str, *purpose: str) -> str:
    return hmac.new(secret.encode(), "\n".join(purpose).encode(), "sha256").hexdigest()


def matches(given: str | None, secret: str) -> bool:
    return given is not None and hmac.compare_digest(given.encode(), secret.encode())


def launch_key(page_key: str, origin: str, launch_id: str) -> str:
    """Gives the key of one launch of the server, which listens at `origin`.

    The origin counts, so that a program on a port that we have left cannot relay a launch of ours on another.
    """
    return derive(page_key, "launch", origin, launch_id)


def proof(key: str, challenge: str) -> str:
    """Gives the answer by which a server shows that it has this launch key."""
    return derive(key, "proof", challenge)


def proven_key(page_key: str, origin: str, challenge: str, answer: str) -> str | None:
    """Gives the launch key of the server that has answered a challenge, or None if that server is not ours."""
    try:
        fields = json.loads(answer)
        key = launch_key(page_key, origin, fields["id"])
        if fields["proof"] == proof(key, challenge):
            return key
    except (ValueError, KeyError, TypeError):
        pass
    return None


def signature(key: str, path: str, query: str) -> str:
    """Gives what opens this one decoded path with this one query."""
    return derive(key, "signature", _without_signature(query), path)


def signed_url(key: str, url: str) -> str:
    """Makes an address for an image or a download, which cannot carry a header."""
    parts = urlsplit(url)
    signed = f"{SIGNATURE_PARAMETER}={signature(key, unquote(parts.path), parts.query)}"
    query = "&".join(filter(None, [_without_signature(parts.query), signed]))
    return f"{parts.path}?{query}"


def _without_signature(query: str) -> str:
    items = parse_qsl(query, keep_blank_values=True)
    return urlencode([(name, value) for name, value in items if name != SIGNATURE_PARAMETER])
