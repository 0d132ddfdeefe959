"""The command line. Each command imports what it needs, so that none waits for the others' libraries."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import click

from threadrail.errors import Refusal
from threadrail.settings import Settings, write_private
from threadrail.workplace import Workplace

Function = TypeVar("Function", bound=Callable[..., Any])


def option(name: str, *names: str, **attributes: Any) -> Callable[[Function], Function]:
    variable = "THREADRAIL_" + name.removeprefix("--").replace("-", "_").upper()
    return click.option(name, *names, envvar=variable, show_envvar=True, **attributes)


def workplace_options(command: Function) -> Function:
    for add in (
        option("--demo", is_flag=True, help="Use the demo's sessions instead of your own."),
        option("--data-dir", type=click.Path(file_okay=False, path_type=Path), help="Folder for Threadrail's files."),
        option("--db", type=click.Path(path_type=Path), help="OpenCode's database. Default: found as OpenCode does."),
    ):
        command = add(command)
    return command


def choose_workplace(options: dict[str, Any]) -> Workplace:
    """These options count both before and after the name of a command."""
    outer = click.get_current_context().find_root().params
    return Workplace.choose(*(options[name] or outer[name] for name in ("db", "data_dir", "demo")))


def web_address(_: click.Context, __: click.Parameter, value: str | None) -> str | None:
    if not value or not value.strip():
        return None
    value = value.strip().rstrip("/")
    value = value if "://" in value else f"http://{value}"
    with suppress(ValueError):
        parts = urlsplit(value)
        if parts.scheme in ("http", "https") and parts.hostname and not parts.path and parts.port != 0:
            return f"{parts.scheme}://{parts.netloc.lower()}"
    raise click.BadParameter("expected an address without a path, such as https://host:4747")


class Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except Refusal as refusal:
            raise click.ClickException(refusal.message) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=Commands, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@workplace_options
@option("--host", default="127.0.0.1", show_default=True, help="Address to listen on.")
@option("--port", type=click.IntRange(0, 65535), help="Default: 4747, or the next free one.")
@option("--public-url", callback=web_address, help="The address by which other devices reach this server.")
@option("--no-browser", is_flag=True, help="Do not open a browser.")
@option("--read-only", is_flag=True, help="Refuse everything that would change a session.")
@click.version_option(package_name="threadrail")
def main(**options: Any) -> None:
    """Open, search and continue OpenCode sessions in the browser."""
    if click.get_current_context().invoked_subcommand is None:
        start_server(choose_workplace(options), options)


def start_server(workplace: Workplace, options: dict[str, Any]) -> None:
    import os

    from filelock import FileLock, Timeout

    from threadrail import serving
    from threadrail.app import create_app

    def announce(lead: str, url: str) -> None:
        click.echo(f"{lead} {url}")
        if not options["no_browser"]:
            serving.open_browser(url)

    folders = workplace.folders
    store = workplace.open()
    folders.create()
    lock = FileLock(folders.lock, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        return announce("Threadrail is already running at", folders.address.read_text())
    token = os.environ.get("THREADRAIL_TOKEN") or folders.token()
    listener = serving.listen(options["host"], options["port"])
    url = serving.sign_in_url(serving.local_origin(listener), token)
    write_private(folders.address, url)
    settings = Settings(
        database=workplace.database,
        folders=folders,
        token=token,
        host=options["host"],
        public_url=options["public_url"],
        read_only=options["read_only"],
        demo=workplace.demo_home is not None,
    )
    lead = "Threadrail (demo) is at" if settings.demo else "Threadrail is at"
    with suppress(KeyboardInterrupt):
        serving.serve(create_app(settings, store), listener, lambda: announce(lead, url))
    return None


@main.command()
@workplace_options
def doctor(**options: Any) -> None:
    """Say what was found, what is wrong, and how to mend it."""
    from threadrail.doctor import examine

    findings = list(examine(choose_workplace(options)))
    colours = {"ok": "green", "note": "yellow", "problem": "red"}
    for level, text in findings:
        click.echo(f"{click.style(level.ljust(7), fg=colours[level])} {text}")
    raise SystemExit(int(any(finding.level == "problem" for finding in findings)))
