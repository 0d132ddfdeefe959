"""Finding, starting, adopting and stopping OpenCode."""

import json
import signal
from contextlib import closing

import psutil
import pytest

from tests.support.databases import Writer, restore_sample
from tests.support.harness import Harness, Proxy, environment_with_opencode, is_alive, managed
from tests.support.opencode import PASSWORD, Home, OpenCode, free_port, posing_as, program, script, tool
from tests.support.server import Server, run_command
from tests.support.waiting import eventually
from threadrail.demo.project import LONG_SESSION


def agent_status(server):
    return eventually(
        lambda: (agent := server.http.get("/api/status").json()["agent"])["state"] != "connecting" and agent, 90
    )


@pytest.mark.slow_on_1x
def test_its_own_opencode_is_restarted_adopted_and_stopped_after_asking(tmp_path, major):
    with managed(tmp_path, major) as bench:
        bench.kill_opencode()
        session_id = bench.start(script({"text": "word ", "repeat": 4000, "delay": 0.05}))
        eventually(lambda: len(bench.messages(session_id)) > 1)
        pid = bench.opencode_pid()
        bench.crash_and_restart()
        assert bench.opencode_pid() == pid
        assert bench.get(f"/ui/s/{session_id}/panel")["busy"]

        bench.server.process.send_signal(signal.SIGINT)
        eventually(lambda: "Press Ctrl+C again" in bench.server.log)
        assert bench.get("/api/health")
        bench.server.process.send_signal(signal.SIGINT)
        assert bench.server.process.wait(30) == 0
        assert not is_alive(pid)


def test_the_running_service_is_used_and_left_running(tmp_path):
    home = Home(tmp_path, 2)
    with OpenCode(home, arguments=["--service"]) as service:
        with Server(tmp_path, **environment_with_opencode(home)) as server:
            bench = Harness(home, server)
            bench.finished()
            assert bench.opencode_pid() is None
        assert service.process.poll() is None
    home.model.close()


@pytest.mark.parametrize("hidden", [False, True], ids=["direct", "behind a proxy"])
@pytest.mark.slow_on_1x
def test_a_server_on_a_copy_of_the_database_is_not_written_through(tmp_path, major, hidden):
    home = Home(tmp_path, major)
    with OpenCode(home) as opencode, closing(Proxy(opencode.url)) as proxy:
        session_id = opencode.create()
        with closing(Writer(home.database, major)) as original:
            original.db.execute("vacuum into ?", (str(tmp_path / "copy.db"),))
            url = proxy.url if hidden else opencode.url
            with Server(
                tmp_path, "--db", tmp_path / "copy.db", "--opencode-url", url, OPENCODE_PASSWORD=PASSWORD
            ) as server:
                bench = Harness(home, server)
                assert "another database" in agent_status(server)["problem"]
                assert "another database" in bench.post("/api/conversations", bench.request(), 502)["error"]
                bench.follow_up(session_id, "Hello", expect=502)
            assert original.db.execute(f"select count(*) from {original.sessions_table}").get == 1
        with Server(tmp_path, "--db", home.database, "--opencode-url", url, OPENCODE_PASSWORD="wrong") as server:
            eventually(lambda: "OPENCODE_PASSWORD" in server.http.get("/api/status").json()["agent"]["problem"])
    home.model.close()


@pytest.mark.parametrize("version", ["opencode v2.2.5", "opencode v0.0.0-next-17", "0.0.0-pr-12-202701040900"])
def test_2x_is_not_started_on_a_1x_file_unasked(tmp_path, version):
    home = Home(tmp_path, 1)
    home.database.parent.mkdir(parents=True)
    before = restore_sample(home.database, 1).read_bytes()
    with Server(tmp_path, **home.environment | {"PATH": posing_as(tmp_path, version, 2)}) as server:
        assert "would migrate" in agent_status(server)["problem"]
        assert server.http.get("/api/sessions").json()["sessions"]
    assert home.database.read_bytes() == before
    home.model.close()


def test_sessions_in_tables_that_the_server_does_not_write_are_watch_only(tmp_path):
    home = Home(tmp_path, 1)
    home.database.parent.mkdir(parents=True)
    restore_sample(home.database, 1)
    with Server(tmp_path, **environment_with_opencode(home)) as server:
        result = Harness(home, server).follow_up("ses_d28d4a6a7ffeoaXzdOVjoEi5EI", "Hello", expect=409)
        assert "tables that OpenCode 1.19.5 does not write" in result["error"]
    home.model.close()


@pytest.mark.slow
def test_the_demo_prompts_its_own_opencode_and_leaves_the_users_database_alone(tmp_path):
    home = Home(tmp_path, 2)
    home.database.parent.mkdir(parents=True)
    before = restore_sample(home.database, 2).read_bytes()
    variables = home.environment | {"THREADRAIL_DEMO_OPENCODE": str(program(2)), "OPENCODE_DB": str(home.database)}
    with Server(tmp_path, "--demo", **variables) as server:
        bench = Harness(home, server)
        bench.follow_up(LONG_SESSION, "Hello")
        assert "scripted model" in bench.wait(LONG_SESSION)["answer"]
        bench.crash_and_restart()
        bench.follow_up("ses_demo_1", "Please delegate")
        eventually(lambda: len(bench.messages("ses_demo_1", "All 40 totals are exact")) == 2, 60)
    assert home.database.read_bytes() == before
    home.model.close()


def test_what_doctor_prints_gives_a_1x_of_ones_own_the_tools(tmp_path):
    home = Home(tmp_path, 1)
    with OpenCode(home) as first:
        first.create()
    place, port, user = ("--db", home.database), free_port(), {"OPENCODE_SERVER_USERNAME": "ada"}
    with Server(tmp_path, *place, "--opencode-url", f"127.0.0.1:{port}", OPENCODE_PASSWORD=PASSWORD, **user) as server:
        advice = run_command(tmp_path, "doctor", *place, "--data-dir", server.data).stdout
        assert "but cannot send prompts" in advice
        with OpenCode(home, port=port, OPENCODE_CONFIG_CONTENT=advice[advice.index("{") :], **user):
            bench = Harness(home, server)
            session_id = bench.finished(script({"tools": [tool("search_history", query="aardvark")]}, text="Aardvark"))
            assert bench.messages(session_id, '\\"source\\":\\"user\\"')
    home.model.close()


@pytest.mark.slow
def test_the_agents_token_ends_with_a_launch_and_a_1x_of_ones_own_keeps_the_tools(tmp_path):
    def search(word):
        session_id = opencode.create()
        opencode.converse(session_id, script({"tools": [tool("search_history", query=word)]}, text=word))
        parts = [part for message in opencode.messages(session_id) for part in message["parts"]]
        return [part["state"]["status"] for part in parts if part["type"] == "tool"]

    home = Home(tmp_path, 1)
    home.database.parent.mkdir(parents=True)
    Writer.empty(home.database, 1).close()
    plugin = json.dumps({"plugin": [(tmp_path / "data" / "threadrail-plugin.js").as_uri()]})
    with Server(tmp_path, "--db", home.database) as server, OpenCode(home, OPENCODE_CONFIG_CONTENT=plugin) as opencode:
        assert search("aardvark") == ["completed"]
        earlier = server.agent_headers
        server.stop()
        server.start()
        assert server.http.post("/mcp", headers=earlier).status_code == 401
        assert search("zebra") == ["completed"]
    home.model.close()


@pytest.mark.slow_on_1x
def test_a_full_disk_starts_no_second_opencode_and_a_closed_terminal_leaves_none(tmp_path, major):
    def opencodes():
        return [child for child in process.children() if "serve" in child.cmdline()]

    with managed(tmp_path, major) as bench:
        process = psutil.Process(bench.server.process.pid)
        process.rlimit(psutil.RLIMIT_FSIZE, (0, psutil.RLIM_INFINITY))
        (first,) = opencodes()
        first.kill()
        eventually(lambda: "could not be started" in (bench.get("/api/status")["agent"]["problem"] or ""))
        assert opencodes() == []
        bench.crash_and_restart()
        pid = bench.opencode_pid()
        bench.server.process.send_signal(signal.SIGHUP)
        bench.server.process.wait(30)
        assert not is_alive(pid)


def test_1x_takes_prompts_with_a_user_name_commented_settings_and_no_network(tmp_path):
    home = Home(tmp_path, 1)
    (home.project / ".opencode").mkdir()
    variables = environment_with_opencode(home) | {
        "OPENCODE_SERVER_USERNAME": "ada",
        "OPENCODE_CONFIG_CONTENT": '{\n// mine\n"agent": {"mine": {"description": "a//b"},},\n}',
        "npm_config_registry": f"http://127.0.0.1:{free_port()}",
    }
    with Server(tmp_path, **variables) as server:
        bench = Harness(home, server)
        steps = [home.shell("echo retries=[$npm_config_fetch_retries]"), tool("search_history", query="aardvark")]
        session_id = bench.finished(script({"tools": steps}, text="Aardvark"), agent="mine")
        assert bench.messages(session_id, "retries=[]")
        assert bench.messages(session_id, '\\"source\\":\\"user\\"')
    home.model.close()
