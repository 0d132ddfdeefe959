"""Packs the frontend's sources. The build hook runs this file too, so it imports the standard library alone."""

import hashlib
import io
import zipfile
from pathlib import Path


def pack_sources(*packages: Path) -> bytes:
    """A zip for Pyodide to import from. The same sources always give the same bytes."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as packed:
        for package in packages:
            for source in sorted(package.rglob("*.py")):
                packed.writestr(zipfile.ZipInfo(source.relative_to(package.parent).as_posix()), source.read_bytes())
    return archive.getvalue()


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
