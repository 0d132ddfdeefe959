"""Serves what a model or a tool made, so that it can never run as a page of ours."""

from collections.abc import Iterable
from urllib.parse import quote

from starlette.responses import Response, StreamingResponse

from threadrail.domain.model import DISPLAYED_IMAGE_TYPES

CHUNK_BYTES = 1 << 20  # the server makes several copies of whatever it is handed at once


def download(pieces: Iterable[bytes], name: str, media_type: str) -> Response:
    """Makes the response for a file. Only raster images open in the browser."""
    disposition = "inline" if media_type in DISPLAYED_IMAGE_TYPES else "attachment"
    headers = {
        "content-disposition": f"{disposition}; filename*=UTF-8''{quote(name[:200], safe='')}",
        "content-security-policy": "sandbox; default-src 'none'",
    }
    chunks = (piece[start : start + CHUNK_BYTES] for piece in pieces for start in range(0, len(piece), CHUNK_BYTES))
    return StreamingResponse(chunks, headers=headers, media_type=media_type)
