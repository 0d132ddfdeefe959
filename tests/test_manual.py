"""The manual's examples run, and it leaves nothing out."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from bench.__main__ import main as benchmarks
from tests.support.mcp_client import call, with_client
from tests.support.opencode import program
from tests.support.server import Server, private_environment
from tests.support.waiting import eventually
from threadrail.cli.main import main

ROOT = Path(__file__).parent.parent
PAGES = {path.name: path for path in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"))}
PROGRAMS = Path(sys.executable).parent
SERVES = re.compile(r"(threadrail|scripts/start)( --|$)")

pytestmark = pytest.mark.xdist_group("manual")


def text(page):
    return PAGES[page].read_text()


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text(page), re.MULTILINE | re.DOTALL)


def commands(page):
    return [re.sub(r" +#.*", "", line) for block in blocks(page, "sh") for line in block.splitlines()]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("manual"), "--demo", THREADRAIL_DEMO_OPENCODE=str(program(2))) as server:
        eventually(lambda: server.http.get("/api/status").json()["agent"]["state"] == "connected", 90)
        eventually(lambda: server.http.get("/api/status").json()["index"]["ready"])
        yield server


@pytest.mark.parametrize("page", [page for page in sorted(PAGES) if blocks(page, "sh")])
def test_the_commands_run(demo, tmp_path, page):
    lines = []
    for line in commands(page):
        if SERVES.match(line):
            name, *arguments = line.split()
            Server(tmp_path, *arguments, command=[(ROOT if "/" in name else PROGRAMS) / name]).stop()
        elif line.startswith("scripts/bench"):  # a whole run takes half an hour
            benchmarks.make_context("bench", line.split()[1:])
        elif line != "scripts/test":  # which is running this
            lines.append(line)
    data = tmp_path if "threadrail index --rebuild" in lines else demo.data
    environment = private_environment(demo.folder, THREADRAIL_DEMO="1", THREADRAIL_DATA_DIR=str(data), URL=demo.url)
    environment["PATH"] = f"{PROGRAMS}{os.pathsep}{environment['PATH']}"
    result = subprocess.run(
        ["sh", "-ec", "\n".join(lines)], env=environment, cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout[-500:] + result.stderr


def test_the_service_starts(tmp_path):
    (unit,) = blocks("remote.md", "ini")
    command, *arguments = re.search("ExecStart=(.*)", unit)[1].split()
    with Server(tmp_path, *arguments, command=[PROGRAMS / Path(command).name]) as server:
        assert server.http.get("/").status_code == 200


def test_each_query_finds_something(demo):
    queries = re.findall(r"^\| `(.*?)` \|", text("search.md"), re.MULTILINE)
    assert len(queries) > 10
    assert [query for query in queries if not demo.http.get("/api/search", params={"q": query}).json()["hits"]] == []


def test_the_tool_calls_succeed(demo):
    for example in json.loads(blocks("agents.md", "json")[0]):
        assert any(call(demo, "ses_demo_lead", example["name"], **example["arguments"]).values())


def test_every_option_route_and_tool_is_described(demo):
    options = {name for command in (main, *main.commands.values()) for each in command.params for name in each.opts}
    assert [name for name in options if name.startswith("--") and name not in text("command-line.md")] == []
    paths = demo.http.get("/api/openapi.json").json()["paths"]
    routes = {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods}
    assert set(re.findall(r"`((?:GET|POST) /api/\S+)`", text("http-api.md"))) == routes
    tools = with_client(demo, lambda client: client.list_tools()).tools
    described = {
        name: set(re.findall(r"`(\w+)\??`", cell.partition(":")[0]))
        for name, cell in re.findall(r"^\| `(\w+)` \|(.*?)\|", text("agents.md"), re.MULTILINE)
    }
    assert described == {tool.name: set(tool.input_schema["properties"]) for tool in tools}


def test_links_lead_somewhere():
    for page, path in PAGES.items():
        for target, heading in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", text(page)):
            assert (path.parent / target).exists(), (page, target)
            assert not heading or f"# {heading.replace('-', ' ')}" in (path.parent / target).read_text().lower()
