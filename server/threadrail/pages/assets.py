"""The static files, and which way the page should start Python."""

import json
import mimetypes
import os
from pathlib import Path
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

import threadrail_web
from threadrail.pages.frontend import digest, pack_sources

_PACKAGE = Path(__file__).parent.parent
STATIC = _PACKAGE / "static" if (_PACKAGE / "static").is_dir() else _PACKAGE.parents[1] / "static"
SOURCES = Path(threadrail_web.__file__).parent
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
    def __init__(self, static: Path = STATIC, sources: Path = SOURCES) -> None:
        self._static = static
        self._sources = sources
        self._edited: list[int] = []
        self._packed = b""
        self._digest = ""

    @property
    def build(self) -> str:
        """Names the frontend's sources as they are now, so that an edit shows at the next reload."""
        edited = [source.stat().st_mtime_ns for source in self._sources.rglob("*.py")]
        if edited != self._edited:
            self._packed = pack_sources(self._sources)
            self._digest, self._edited = digest(self._packed), edited
        return self._digest

    def boot(self, build: str) -> Boot:
        manifest = json.loads((self._static / "runtime" / "manifest.json").read_text())
        current = manifest["snapshot"] and manifest["sources"] == build
        snapshot = f"/static/runtime/{manifest['snapshot']}" if current else None
        return Boot(f"/static/runtime/{manifest['pyodide']}", snapshot, "/static/app.zip")

    def stylesheet(self) -> str:
        return "\n".join(sheet.read_text("utf-8") for sheet in sorted((self._static / "css").glob("*.css")))

    def routes(self) -> list[BaseRoute]:
        def stylesheet(_: Request) -> Response:
            return Response(self.stylesheet(), media_type="text/css")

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
            Route("/static/app.css", stylesheet),
            Route("/static/app.zip", sources),
            Mount("/static", _Files(directory=self._static)),
        ]
