"""Serves what a model or a tool made, so that it can never run as a page of ours."""

from urllib.parse import quote

from starlette.responses import Response

from threadrail.model import PICTURE_TYPES


def download_headers(name: str, disposition: str = "attachment") -> dict[str, str]:
    return {
        "content-disposition": f"{disposition}; filename*=UTF-8''{quote(name[:200], safe='')}",
        "content-security-policy": "sandbox; default-src 'none'",
    }


def download(content: bytes, name: str, media_type: str) -> Response:
    """Only raster images open in the browser."""
    if media_type in PICTURE_TYPES:
        return Response(content, headers=download_headers(name, "inline"), media_type=media_type)
    return Response(content, headers=download_headers(name), media_type="application/octet-stream")
