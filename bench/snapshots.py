"""What the snapshot before a prompt adds to it, in checkouts of several sizes."""

import random
from contextlib import closing

from tests.support.harness import Harness
from tests.support.opencode import PASSWORD, Home, OpenCode
from tests.support.repositories import repository
from tests.support.server import Server

SIZES = (5_000, 50_000)
NOT_IN_GIT = 0  # the column of a folder where no snapshot is taken
REPEATS = 20


def measure(folder, results):
    home = Home(folder, 2)
    with closing(home.model), OpenCode(home) as opencode:
        opencode.create()
        arguments = "--db", home.database, "--opencode-url", opencode.url
        with Server(folder, *arguments, OPENCODE_PASSWORD=PASSWORD) as server:
            bench = Harness(home, server)
            (folder / "plain").mkdir()
            _prompts(bench, folder / "plain", NOT_IN_GIT, results)
            for size in SIZES:
                _prompts(bench, repository(folder / f"files-{size}", _files(size)), size, results)


def _files(count):
    lengths = random.Random(count)
    return {f"src/{n % 40}/{n % 25}/{n}.py": f"value = {n}\n" * lengths.randint(1, 400) for n in range(count)}


def _prompts(bench, directory, column, results):
    session_id = bench.start(directory=str(directory))
    for number in range(REPEATS):
        bench.wait(session_id)
        with results.timing("`POST …/prompts`, nothing changed", column):
            bench.follow_up(session_id, "Again")
        bench.wait(session_id)
        (directory / "by-hand.txt").write_text(f"Edit {number}\n")
        with results.timing("`POST …/prompts`, after an edit", column):
            bench.follow_up(session_id, "Again")
    bench.wait(session_id)
