"""Where an OpenCode server comes from: a given URL, the running service, or a process of our own."""

import asyncio
import json
import re
import secrets
import shutil
import socket
import subprocess
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Protocol

import psutil

from threadrail.opencode import discovery
from threadrail.opencode.storage.store import Store
from threadrail.settings import write_private

INSTALL_HINT = "Install it with “npm install -g @opencode/cli”, then start Threadrail again."
START_SECONDS = 60
STOP_SECONDS = 5

_LISTENING = re.compile(r"listening on (http://\S+)")
_PASSWORD = re.compile(r"password:? (\S+)\s")


class Address(NamedTuple):
    url: str
    password: str | None


class NoServer(Exception):
    """There is none to be had. The message says what to do."""


class Source(Protocol):
    @property
    def owns_process(self) -> bool: ...

    async def address(self) -> Address: ...

    async def release(self) -> None: ...


class Given:
    """A server that someone else runs, or the reason why there is none."""

    owns_process = False

    def __init__(self, address: Address | NoServer) -> None:
        self._address = address

    async def address(self) -> Address:
        if isinstance(self._address, NoServer):
            raise self._address
        return self._address

    async def release(self) -> None:
        pass


def running_service(environment: Mapping[str, str]) -> Address | None:
    for registration in sorted(
        discovery.state_folder(environment).glob("service*.json"), key=lambda path: len(path.name)
    ):
        with suppress(OSError, ValueError, KeyError):
            service = json.loads(registration.read_text())
            if psutil.pid_exists(service["pid"]):
                return Address(service["url"], service["password"])
    return None


def major_version(program: str, environment: Mapping[str, str]) -> int:
    printed = subprocess.run(
        [program, "--version"], env=environment, capture_output=True, text=True, timeout=START_SECONDS
    )
    if found := re.search(r"(\d+)\.\d+", printed.stdout):
        return int(found[1])
    raise NoServer("The “opencode” on PATH does not run. " + INSTALL_HINT)


class Managed:
    """The running service if there is one; else a process that we start, adopt after a crash, and stop on exit."""

    def __init__(
        self,
        store: Store,
        folder: Path,
        environment: Mapping[str, str],
        *,
        program: str | None,
        plugin: Path,
        may_migrate: Callable[[], Awaitable[bool]],
        prepare: Callable[[int], None] | None = None,
    ) -> None:
        """`prepare` gets the major version before each start. What it sets up dies with us, so nothing is adopted."""
        self._store = store
        self._record, self._log = folder / "opencode.json", folder / "opencode.log"
        inherited = {name: value for name, value in environment.items() if not name.startswith("THREADRAIL_")}
        self._environment = {
            name: value for name, value in inherited.items() if not re.match("OPENCODE_.*PASSWORD", name)
        }
        self._program = program
        self._plugin = plugin
        self._may_migrate = may_migrate
        self._prepare = prepare
        self._child: subprocess.Popen[bytes] | None = None

    @property
    def owns_process(self) -> bool:
        return self._recorded() is not None

    async def address(self) -> Address:
        if self._prepare and self._child is None:
            await self.release()
        if self._recorded() is None:
            if service := running_service(self._environment):
                return service
            await self._start()
        return await self._announced()

    async def release(self) -> None:
        if process := self._recorded():
            await asyncio.to_thread(_stop, process)
        if self._child:
            self._child.poll()
        self._record.unlink(missing_ok=True)

    def _recorded(self) -> psutil.Process | None:
        """A process ID can be reused, so the start time must match too."""
        with suppress(OSError, ValueError, psutil.Error):
            record = json.loads(self._record.read_text())
            process = psutil.Process(record["pid"])
            if abs(process.create_time() - record["started"]) < 2 and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None

    async def _start(self) -> None:
        program = self._program or shutil.which("opencode", path=self._environment.get("PATH"))
        if program is None:
            raise NoServer("OpenCode is not installed, so sessions can only be read. " + INSTALL_HINT)
        major = await asyncio.to_thread(major_version, program, self._environment)
        tables = await asyncio.to_thread(self._store.generations)
        if major >= 2 and tables == [1] and not await self._may_migrate():
            raise NoServer(
                "OpenCode 2.x would migrate this 1.x database, so it was not started. "
                "Run “opencode” once yourself to migrate it."
            )
        if major == 1 and tables == [2]:
            raise NoServer("The “opencode” on PATH is 1.x, but the database is of 2.x. " + INSTALL_HINT)
        if self._prepare:
            self._prepare(major)
        if self._child:
            self._child.poll()
        environment, password = self._environment | {"OPENCODE_DB": str(self._store.path)}, None
        if major == 1:  # 2.x makes and prints a password of its own, which agents' shells then cannot inherit
            password = environment["OPENCODE_SERVER_PASSWORD"] = secrets.token_urlsafe(24)
            config = json.loads(environment.get("OPENCODE_CONFIG_CONTENT", "{}"))
            config["plugin"] = [*config.get("plugin", ()), self._plugin.as_uri()]
            environment["OPENCODE_CONFIG_CONTENT"] = json.dumps(config)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        write_private(self._log, "")
        with self._log.open("ab") as log:
            # A session of its own keeps it from the terminal's Ctrl+C, and lets its runs outlive a crash of ours.
            self._child = subprocess.Popen(
                [program, "serve", "--hostname", "127.0.0.1", "--port", str(port)],
                env=environment,
                cwd=self._log.parent,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        started = psutil.Process(self._child.pid).create_time()
        write_private(self._record, json.dumps({"pid": self._child.pid, "started": started, "password": password}))

    async def _announced(self) -> Address:
        password = json.loads(self._record.read_text())["password"]
        with suppress(TimeoutError):
            async with asyncio.timeout(START_SECONDS):
                while self._recorded():
                    printed = self._log.read_text(errors="replace")
                    url, own_password = _LISTENING.search(printed), _PASSWORD.search(printed)
                    if url and (password or own_password):
                        return Address(url[1], password or (own_password and own_password[1]))
                    await asyncio.sleep(0.05)
        await self.release()
        raise NoServer(f"OpenCode did not start. Its output is in {self._log}.")


def _stop(process: psutil.Process) -> None:
    with suppress(psutil.Error):
        family = [process, *process.children(recursive=True)]
        process.terminate()
        psutil.wait_procs([process], STOP_SECONDS)
        for survivor in family:
            with suppress(psutil.Error):
                survivor.kill()
