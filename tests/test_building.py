"""Building where the network or Deno is missing."""

import platform
import tomllib
from pathlib import Path

import pytest

import hatch_build
from tests.support.opencode import free_port


def test_an_unreachable_registry_is_a_plain_message(tmp_path, monkeypatch):
    monkeypatch.setenv("NPM_CONFIG_REGISTRY", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with pytest.raises(SystemExit, match=r"needs Pyodide.*\n.*NPM_CONFIG_REGISTRY"):
        hatch_build.fetch_pyodide(tmp_path)


def test_deno_is_not_required_on_musl(monkeypatch):
    project = tomllib.loads(Path(hatch_build.ROOT, "pyproject.toml").read_text())
    assert "deno" not in str(project)
    monkeypatch.setattr(hatch_build.sys, "platform", "linux")
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    for library, required in (("glibc", ["deno>=2.5"]), ("musl", []), ("", [])):
        monkeypatch.setattr(platform, "libc_ver", lambda library=library: (library, ""))
        assert hatch_build.snapshot_requirements() == required
