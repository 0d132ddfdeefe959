"""The static files, and which way the page should start Python."""

import json
import mimetypes
import os
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from threadrail.pages.frontend import digest, pack_sources
from threadrail.render.static_files import STATIC, stylesheet

# The page's packages are served as files, and never imported.
SOURCES, SHARED_SOURCES = (Path(str(files(package))) for package in ("threadrail_web", "threadrail_shared"))
CHUNK_BYTES = 1 << 20  # each chunk costs a hop to a thread, and the snapshot is 6 MB


class Boot(NamedTuple):
    pyodide: str
    snapshot: str | None
    sources: str


class _Files(StaticFiles):
    def lookup_path(self, path: str) -> tuple[str, os.stat_result | None]:
        compressed = super().lookup_path(f"{path}.gz")
        return compressed if compressed[1] else super().lookup_path(path)

    def file_response(
        self, full_path: "str | os.PathLike[str]", stat_result: os.stat_result, scope: Scope, status_code: int = 200
    ) -> Response:
        response = super().file_response(full_path, stat_result, scope, status_code)
        named_by_content = "/runtime/" in scope["path"]
        response.headers["cache-control"] = "max-age=31536000, immutable" if named_by_content else "no-cache"
        if str(full_path).endswith(".gz"):
            response.headers["content-encoding"] = "gzip"
        if isinstance(response, FileResponse):
            response.chunk_size = CHUNK_BYTES
        return response


class Assets:
    def __init__(self) -> None:
        self._edited: list[int] = []
        self._packed = b""
        self._digest = ""

    @property
    def build(self) -> str:
        """Names the frontend's sources as they are now, so that an edit shows at the next reload."""
        edited = [file.stat().st_mtime_ns for package in (SOURCES, SHARED_SOURCES) for file in package.rglob("*.py")]
        if edited != self._edited:
            self._packed = pack_sources(SOURCES, SHARED_SOURCES)
            self._digest, self._edited = digest(self._packed), edited
        return self._digest

    def boot(self, build: str) -> Boot:
        manifest = json.loads((STATIC / "runtime" / "manifest.json").read_text())
        current = manifest["snapshot"] and manifest["sources"] == build
        snapshot = f"/static/runtime/{manifest['snapshot']}" if current else None
        return Boot(f"/static/runtime/{manifest['pyodide']}", snapshot, "/static/app.zip")

    def routes(self) -> list[BaseRoute]:
        def styles(_: Request) -> Response:
            return Response(stylesheet(), media_type="text/css")

        def sources(_: Request) -> Response:
            return Response(self.build and self._packed, media_type="application/zip")

        # Some systems' tables lack these, and browsers refuse a module or a program of another type.
        for suffix, media_type in {
            ".js": "text/javascript",
            ".mjs": "text/javascript",
            ".wasm": "application/wasm",
        }.items():
            mimetypes.add_type(media_type, suffix)
        return [
            Route("/static/app.css", styles),
            Route("/static/app.zip", sources),
            Mount("/static", _Files(directory=STATIC)),
        ]
