"""Put the pinned Pyodide runtime, and a memory snapshot of the frontend, in static/runtime.

Hatchling calls this for every wheel. Run as a script, it refreshes a checkout's snapshot.
"""

import base64
import gzip
import hashlib
import http.client
import io
import json
import os
import platform
import runpy
import shutil
import subprocess
import sys
import tarfile
import tempfile
import urllib.request
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PYODIDE_VERSION = "314.0.8"
PYODIDE_PYTHON = (3, 14)
PYODIDE_SHA512 = "74Wq1kXOC+CCEzAfxuRAO701nAcCMLjf8NrwvWpu8S41dVMXwXmLQ05dYB+F4e46AdnGo0oq7YHSVUpHsoarLQ=="
PYODIDE_FILES = ("pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm", "python_stdlib.zip", "pyodide-lock.json")
DEFAULT_REGISTRY = "https://registry.npmjs.org"

ROOT = Path(__file__).parent
RUNTIME = ROOT / "static" / "runtime"


def npm_registry() -> str:
    if configured := os.environ.get("NPM_CONFIG_REGISTRY"):
        return configured
    if npm := shutil.which("npm"):
        return subprocess.check_output([npm, "config", "get", "registry"], text=True).strip()
    return DEFAULT_REGISTRY


def fetch_pyodide(folder: Path) -> None:
    url = f"{npm_registry().rstrip('/')}/pyodide/-/pyodide-{PYODIDE_VERSION}.tgz"
    try:
        with urllib.request.urlopen(url, timeout=120) as response:
            tarball = response.read()
    except (OSError, http.client.HTTPException) as error:
        raise SystemExit(
            f"Threadrail's build needs Pyodide, but {url} could not be fetched: {getattr(error, 'reason', error)}.\n"
            "Connect to the network, or name an npm registry that you can reach in NPM_CONFIG_REGISTRY."
        ) from None
    if base64.b64encode(hashlib.sha512(tarball).digest()).decode() != PYODIDE_SHA512:
        raise SystemExit(f"{url} does not have the pinned checksum.")
    with tarfile.open(fileobj=io.BytesIO(tarball)) as archive:
        for name in PYODIDE_FILES:
            (folder / name).write_bytes(archive.extractfile(f"package/{name}").read())


def precompile_stdlib(folder: Path) -> None:
    """Halves the time of a boot without the snapshot."""
    command = [sys.executable, "-m", "pyodide_cli", "py-compile", "--silent", "--compression-level", "0"]
    subprocess.run([*command, "python_stdlib.zip"], cwd=folder, check=True)


def take_snapshot(pyodide: Path, sources: bytes) -> bytes | None:
    deno = shutil.which("deno") or shutil.which("deno", path=Path(sys.executable).parent)
    if not deno:
        print("Deno is not available: the page will start without a snapshot, more slowly.", file=sys.stderr)
        return None
    with tempfile.TemporaryDirectory() as scratch:
        archive, snapshot = Path(scratch, "app.zip"), Path(scratch, "snapshot")
        archive.write_bytes(sources)
        flags = ["--no-remote", "--no-config", "--allow-read", "--allow-env", f"--allow-write={scratch}"]
        command = [deno, "run", *flags, ROOT / "scripts" / "snapshot.mjs", pyodide, archive, snapshot]
        subprocess.run(command, env=os.environ | {"DENO_NO_UPDATE_CHECK": "1", "DENO_DIR": scratch}, check=True)
        return snapshot.read_bytes()


def compress(content: bytes, path: Path) -> None:
    """The server sends this in place of `path`. That is faster even on loopback."""
    path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(content, 6, mtime=0))


def build_runtime() -> None:
    frontend = runpy.run_path(str(ROOT / "server" / "threadrail" / "pages" / "frontend.py"))
    sources = frontend["pack_sources"](ROOT / "web" / "threadrail_web", ROOT / "web" / "threadrail_shared")
    sources_digest = frontend["digest"](sources)
    precompile = sys.version_info[:2] == PYODIDE_PYTHON
    # Browsers keep these files for good, so a name changes whenever its content does.
    pyodide = RUNTIME / f"pyodide-{PYODIDE_VERSION}{'-pyc' if precompile else ''}"
    manifest_file = RUNTIME / "manifest.json"
    manifest = json.loads(manifest_file.read_text()) if manifest_file.exists() else {}

    if manifest.get("pyodide") != pyodide.name:
        shutil.rmtree(RUNTIME, ignore_errors=True)
        pyodide.mkdir(parents=True)
        fetch_pyodide(pyodide)
        if precompile:
            precompile_stdlib(pyodide)
        for name in ("pyodide.asm.wasm", "pyodide.asm.mjs"):
            compress((pyodide / name).read_bytes(), pyodide / name)
    elif manifest["sources"] == sources_digest and manifest["snapshot"]:
        return

    for outdated in RUNTIME.glob("snapshot-*"):
        outdated.unlink()
    name = None
    if snapshot := take_snapshot(pyodide, sources):
        name = f"snapshot-{frontend['digest'](snapshot)}.bin"
        compress(snapshot, RUNTIME / name)
    manifest_file.write_text(json.dumps({"pyodide": pyodide.name, "snapshot": name, "sources": sources_digest}))


def snapshot_requirements() -> list[str]:
    """Deno takes the snapshot. It has no build for musl, which a requirement's markers cannot express."""
    known_machine = platform.machine().lower() in ("x86_64", "amd64", "aarch64", "arm64")
    known_system = sys.platform in ("darwin", "win32") or platform.libc_ver()[0] == "glibc"
    if known_machine and known_system:
        return ["deno>=2.5"]
    return []


class RuntimeHook(BuildHookInterface):
    def dependencies(self) -> list[str]:
        return snapshot_requirements()

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        build_runtime()
        if version != "editable":
            build_data["force_include"][str(ROOT / "static")] = "threadrail/static"


if __name__ == "__main__":
    build_runtime()
