"""Where an OpenCode server comes from: a given URL, the running service, or a process of our own."""

import asyncio
import json
import re
import secrets
import socket
import subprocess
import threading
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Protocol

import psutil

from threadrail.domain.errors import NoDriver
from threadrail.domain.processes import DETACHED
from threadrail.domain.settings import write_private
from threadrail.sources.opencode import discovery, releases, start_environment
from threadrail.sources.opencode.history import OpenCodeHistory
from threadrail.sources.opencode.releases import INSTALL_HINT

START_SECONDS = 60
STOP_SECONDS = 5
LOG_POLL_SECONDS = 0.05

_LISTENING = re.compile(r"listening on (http://\S+)")
_PASSWORD = re.compile(r"password:? (\S+)\s")


class Address(NamedTuple):
    url: str
    password: str | None
    username: str | None = None  # a 1.x can have been given one


class ServerSupply(Protocol):
    @property
    def owns_process(self) -> bool: ...

    async def address(self) -> Address: ...

    async def release(self) -> None: ...


class GivenServer:
    """A server that someone else runs, or the reason why there is none."""

    owns_process = False

    def __init__(self, address: Address | NoDriver) -> None:
        self._address = address

    async def address(self) -> Address:
        if isinstance(self._address, NoDriver):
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


class _Started(NamedTuple):
    process: psutil.Process
    password: str | None  # 2.x makes and prints its own, which agents' shells then cannot inherit

    def is_alive(self) -> bool:
        with suppress(psutil.Error):
            return self.process.is_running() and self.process.status() != psutil.STATUS_ZOMBIE
        return False


class ManagedServer:
    """The running service if there is one; else a process that we start, adopt after a crash, and stop on exit."""

    def __init__(
        self,
        history: OpenCodeHistory,
        folder: Path,
        environment: Mapping[str, str],
        *,
        program: str | None,
        plugin: Path,
        may_migrate: Callable[[], Awaitable[bool]],
        prepare: Callable[[int], None] | None = None,
    ) -> None:
        """`prepare` gets the major version before each start. What it sets up dies with us, so nothing is adopted."""
        self._history = history
        self._record, self._log = folder / "opencode.json", folder / "opencode.log"
        self._environment = start_environment.inherited(environment)
        self._program = program
        self._plugin = plugin
        self._may_migrate = may_migrate
        self._prepare = prepare
        self._changing = threading.Lock()  # a start goes on in its thread after its caller was cancelled
        self._child: subprocess.Popen[bytes] | None = None
        self._started = self._left_by_earlier_launch()

    @property
    def owns_process(self) -> bool:
        return self._started is not None and self._started.is_alive()

    async def address(self) -> Address:
        if not self.owns_process or (self._prepare and self._child is None):
            await self.release()
            service = await asyncio.to_thread(running_service, self._environment)
            if service:
                return service
            await self._start()
        return await self._announced()

    async def release(self) -> None:
        await asyncio.to_thread(self._release)

    def _release(self) -> None:
        with self._changing:
            if self._started:
                _stop(self._started.process)
            if self._child:
                self._child.poll()
            self._started = None
            with suppress(OSError):
                self._record.unlink()

    def _left_by_earlier_launch(self) -> _Started | None:
        """Finds the process that an earlier launch started.

        A process ID can be reused, so the start time must match too.
        """
        with suppress(OSError, ValueError, KeyError, psutil.Error):
            record = json.loads(self._record.read_text())
            process = psutil.Process(record["pid"])
            if abs(process.create_time() - record["started"]) < 2:
                return _Started(process, record["password"])
        return None

    async def _start(self) -> None:
        program = self._program or await asyncio.to_thread(discovery.find_program, self._environment)
        if program is None:
            raise NoDriver("OpenCode is not installed, so sessions can only be read. " + INSTALL_HINT)
        release = await asyncio.to_thread(releases.examine, program, self._environment)
        releases.require_driven(release.version)
        tables = await asyncio.to_thread(self._history.generations)
        if release.generation >= 2 and tables == [1] and not await self._may_migrate():
            raise NoDriver(
                "OpenCode 2.x would migrate this 1.x database, so it was not started. "
                "Run “opencode” once yourself to migrate it."
            )
        if release.generation == 1 and tables == [2]:
            raise NoDriver("The “opencode” on PATH is 1.x, but the database is of 2.x. " + INSTALL_HINT)
        try:
            await asyncio.to_thread(self._spawn, program, release.generation)
        except OSError as error:
            await self.release()  # without its record, it would be lost to the next launch
            raise NoDriver(f"OpenCode could not be started in {self._log.parent}: {error.strerror}.") from None

    def _spawn(self, program: str, generation: int) -> None:
        with self._changing:
            if self._prepare:
                self._prepare(generation)
            environment, password = self._environment | {"OPENCODE_DB": str(self._history.path)}, None
            if generation == 1:
                password = secrets.token_urlsafe(24)
                environment |= start_environment.additions_for_v1(environment, self._plugin, password)
            with socket.create_server(("127.0.0.1", 0)) as probe:
                port = probe.getsockname()[1]
            write_private(self._log, "Threadrail starts OpenCode.\n")  # on a full disk, this fails before the start
            with self._log.open("ab") as log:
                # Detached, its runs also outlive a crash of ours.
                self._child = subprocess.Popen(
                    [program, "serve", "--hostname", "127.0.0.1", "--port", str(port)],
                    env=environment,
                    cwd=self._log.parent,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    **DETACHED,
                )
            process = psutil.Process(self._child.pid)
            self._started = _Started(process, password)
            record = {"pid": process.pid, "started": process.create_time(), "password": password}
            write_private(self._record, json.dumps(record))

    async def _announced(self) -> Address:
        with suppress(TimeoutError, OSError):
            async with asyncio.timeout(START_SECONDS):
                while self._started and self._started.is_alive():
                    printed = await asyncio.to_thread(self._log.read_text, errors="replace")
                    address = _address_in(printed, self._started.password)
                    if address:
                        return address
                    await asyncio.sleep(LOG_POLL_SECONDS)
        await self.release()
        raise NoDriver(f"OpenCode did not start. Its output is in {self._log}.")


def _address_in(printed: str, password: str | None) -> Address | None:
    url, printed_password = _LISTENING.search(printed), _PASSWORD.search(printed)
    if url and password:
        return Address(url[1], password)
    if url and printed_password:
        return Address(url[1], printed_password[1])
    return None


def _stop(process: psutil.Process) -> None:
    with suppress(psutil.Error):
        family = [process, *process.children(recursive=True)]
        process.terminate()
        psutil.wait_procs([process], STOP_SECONDS)
        for survivor in family:
            with suppress(psutil.Error):
                survivor.kill()
