"""Sessions of all three programs in one page."""

from contextlib import closing

from playwright.sync_api import expect

from tests.support.opencode import script
from tests.support.programs import ProgramHome
from tests.support.recordings import step
from tests.support.server import Server

SESSION = "5e551000-0000-4000-8000-000000000001"


def test_one_search_lands_on_each_programs_output_and_a_terminal_is_followed(visit, demo, tmp_path):
    def printing(tool, argument, name):
        return script(step([tool, {argument: f"printf 'quok%s {name}' ka"}]), text=f"In {name}")

    demo.session("ses_third", title="In opencode")
    demo.say("ses_third", "", tools=[("shell", {"command": "cat log"}, "quokka opencode")])
    with closing(ProgramHome(tmp_path)) as home, home.codex() as codex, home.claude("--session-id", SESSION) as claude:
        claude.send(printing("Bash", "command", "claude"))
        codex.send(codex.start_thread(), printing("exec_command", "cmd", "codex"))
        places = "--db", demo.path, "--claude-dir", home.claude_dir, "--codex-dir", home.codex_dir
        with Server(tmp_path, *places) as server:
            reader = visit(server)
            page = reader.page
            for name, label in (("opencode", "OpenCode"), ("codex", "Codex"), ("claude", "Claude Code")):
                page.keyboard.press("Control+k")
                page.keyboard.insert_text("quokka")
                expect(page.locator(".option.hit")).to_have_count(3, timeout=30_000)
                page.locator(".option.hit", has_text=f"quokka {name}").click()
                expect(page.locator("#session-head .source")).to_have_text(label)
                assert reader.until(reader.highlighted) == "quokka"

            gate = tmp_path / "gate"
            waiting = step(["Bash", {"command": f"until [ -e {gate} ]; do sleep 0.1; done"}])
            claude.send(script(waiting, {"text": "Through the gate"}), until="control_request")
            panel = f"/ui/s/claude-{SESSION}/panel"
            try:
                reader.until(lambda: server.http.get(panel).json()["busy"])
            finally:
                gate.touch()
            claude.until(type="result")
            expect(page.locator(".message.assistant").last).to_contain_text("Through the gate")
            reader.until(lambda: not server.http.get(panel).json()["busy"])
