"""The command line. Each command imports what it needs, so that none waits for the others' libraries."""

import json
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args
from urllib.parse import urlsplit

import click

from threadrail.cli.location import Location
from threadrail.domain.errors import Refusal
from threadrail.domain.logs import start_logging
from threadrail.domain.wire import SourceName
from threadrail_shared.places import Place

Function = TypeVar("Function", bound=Callable[..., Any])

LOCATION_OPTIONS = ("db", "claude_dir", "codex_dir", "data_dir", "demo")


def option(name: str, *names: str, **attributes: Any) -> Callable[[Function], Function]:
    variable = "THREADRAIL_" + name.removeprefix("--").replace("-", "_").upper()
    return click.option(name, *names, envvar=variable, show_envvar=True, **attributes)


def location_options(command: Function) -> Function:
    for add in (
        option("--demo", is_flag=True, help="Use the demo's sessions instead of your own."),
        option("--data-dir", type=click.Path(file_okay=False, path_type=Path), help="Folder for Threadrail's files."),
        option("--codex-dir", type=click.Path(path_type=Path), help="Codex's folder. Default: found as Codex does."),
        option("--claude-dir", type=click.Path(path_type=Path), help="Claude Code's folder. Default: likewise."),
        option("--db", type=click.Path(path_type=Path), help="OpenCode's database. Default: found as OpenCode does."),
    ):
        command = add(command)
    return command


def choose_location(options: dict[str, Any]) -> Location:
    """Reads the options for the location, which count both before and after the name of a command."""
    outer = click.get_current_context().find_root().params
    return Location.choose(*(options[name] or outer[name] for name in LOCATION_OPTIONS))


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


def session_named(text: str) -> str:
    place = Place.parse(urlsplit(text.strip()).path) if "://" in text else None
    return place.session_id if place else text.strip()


class Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except Refusal as refusal:
            raise click.ClickException(refusal.message) from None
        except BrokenPipeError:
            raise
        except (OSError, UnicodeError) as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=Commands, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@location_options
@option("--host", default="127.0.0.1", show_default=True, help="Address to listen on.")
@option("--port", type=click.IntRange(0, 65535), help="Default: 4747, or the next free one.")
@option("--public-url", callback=web_address, help="The address by which other devices reach this server.")
@option("--opencode-url", callback=web_address, help="An OpenCode server to use. Its password is in OPENCODE_PASSWORD.")
@option("--no-browser", is_flag=True, help="Do not open a browser.")
@option("--read-only", is_flag=True, help="Refuse everything that would change a session.")
@click.version_option(package_name="threadrail")
def main(**options: Any) -> None:
    """Open and search the sessions of OpenCode, Claude Code and Codex in the browser."""
    start_logging()
    if click.get_current_context().invoked_subcommand is None:
        from threadrail.cli.launch import Options, launch

        location = choose_location(options)
        launch(location, Options(**{name: value for name, value in options.items() if name not in LOCATION_OPTIONS}))


@main.command()
@click.argument("prompt")
@option("--directory", default=".", help="The folder to work in. Default: this one.")
@option("--model", help="As provider/model. Default: OpenCode's.")
@option("--id", "key", help="Commands with the same ID start one conversation between them.")
@option("--wait", is_flag=True, help="Wait for the run to end, and print its answer.")
@option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@location_options
def run(
    prompt: str, directory: str, model: str | None, key: str | None, wait: bool, as_json: bool, **options: Any
) -> None:
    """Start a conversation through the running server. A PROMPT of - is read from standard input.

    Exits with 0 on success, 1 if the run failed, 2 if the request was refused, 3 if the run waits for you,
    4 if it was stopped, and 5 if the outcome is unknown.
    """
    from threadrail.cli.remote import Exit, Remote, run_prompt
    from threadrail.cli.running import find_running

    note = partial(click.echo, err=True)
    location = choose_location(options)
    server = find_running(location.folders)
    if server is None:
        note("Error: Threadrail is not running for this database. Start it with the same --db, --data-dir or --demo.")
        raise SystemExit(Exit.UNSETTLED)
    try:
        if location.named:
            server.require_places(location.places)
    except Refusal as refusal:
        note(f"Error: {refusal.message}")
        raise SystemExit(Exit.INVALID) from None
    text = sys.stdin.read() if prompt == "-" else prompt
    folder = str(Path(directory).expanduser().resolve())
    code, result, answer = run_prompt(Remote(server), text, folder, model, key, wait=wait, note=note)
    if as_json or answer:
        click.echo(json.dumps(result) if as_json else answer)
    raise SystemExit(code)


@main.command()
@option("--rebuild", is_flag=True, help="Start from nothing, which also rids the file of deleted text.")
@location_options
def index(rebuild: bool, **options: Any) -> None:
    """Bring the search index up to date."""
    from threadrail.cli.indexing import bring_up_to_date
    from threadrail.index.file import IndexFile
    from threadrail.render.formats import counted

    location = choose_location(options)
    bring_up_to_date(location.open(), location.folders, afresh=rebuild)
    click.echo(f"The index is up to date: {counted(IndexFile(location.folders.index).progress().done, 'document')}.")


@main.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})  # -hello is a query
@click.argument("query", nargs=-1, required=True)
@option("--session", help="Search this session alone.")
@option("--sort", type=click.Choice(["relevance", "time"]), default="relevance", show_default=True, help="The order.")
@option("--limit", type=click.IntRange(1, 1000), default=20, show_default=True, help="The most hits to print.")
@option("--json", "as_json", is_flag=True, help="Print the result as GET /api/search gives it.")
@location_options
def search(query: tuple[str, ...], session: str | None, sort: str, limit: int, as_json: bool, **options: Any) -> None:
    """Search all sessions. Without a running server, the index is first brought up to date."""
    import msgspec

    from threadrail.cli import indexing
    from threadrail.render.terminal import show_control_characters
    from threadrail.search.service import SearchRequest
    from threadrail.search.variety import varied_search

    try:
        request = msgspec.convert(
            {"q": " ".join(query), "sessionID": session and session_named(session), "sort": sort, "limit": limit},
            SearchRequest,
        )
    except msgspec.ValidationError as error:
        raise click.UsageError(str(error)) from None
    location = choose_location(options)
    sources, folders = location.open(), location.folders
    if as_json:
        results = indexing.search(sources, folders, lambda service: service.run(request, max_misses=None))
        click.echo(msgspec.json.encode(results))
        return
    varied = indexing.search(sources, folders, lambda service: varied_search(service, request, None))
    if varied.results.partial:
        click.echo("No message has all of this. These have the most of it:", err=True)
    for text, stands_out in indexing.lines(varied):
        click.secho(show_control_characters(text), nl=False, bold=stands_out, fg="yellow" if stands_out else None)
    if varied.crowded:
        click.echo(f"With --session, there is more in: {', '.join(sorted(varied.crowded))}", err=True)
    if not varied.results.complete:
        click.echo("The index is still being built, so there may be more.", err=True)
    elif not varied.results.hits and not varied.results.partial:
        click.echo("Nothing was found.", err=True)


@main.command()
@click.argument("session")
@option(
    "--format",
    "kind",
    type=click.Choice(["md", "json", "html"]),
    default="md",
    show_default=True,
    help="JSON is the program's own form.",
)
@location_options
def export(session: str, kind: Literal["md", "json", "html"], **options: Any) -> None:
    """Write a session to standard output. SESSION is its ID, or the address of its page."""
    from threadrail.export.formats import Exporter
    from threadrail.history.histories import Histories
    from threadrail.reports.store import ReportStore
    from threadrail.state.database import StateDatabase

    location = choose_location(options)
    sources = location.open()
    location.folders.create()
    with closing(StateDatabase(location.folders.state)) as state:
        histories = Histories(sources, ReportStore(state).find)
        pieces = Exporter(histories).pieces(histories.session(session_named(session)), kind)
        sys.stdout.buffer.writelines(pieces)


@main.command()
@option("--session", help="Count this session alone, with its subagents.")
@option("--source", type=click.Choice(get_args(SourceName)), help="Count one program alone.")
@option("--after", help="From this day, such as 2026-09-30, or this age, such as 7d.")
@option("--before", help="Until the start of this day, or this age.")
@option("--json", "as_json", is_flag=True, help="Print the result as GET /api/usage gives it.")
@location_options
def usage(session: str | None, as_json: bool, **options: Any) -> None:
    """Say what was spent, by day, model and project."""
    from threadrail.cli.usage import print_usage

    fields = {name: options[name] for name in ("source", "after", "before")}
    print_usage(choose_location(options), fields | {"session_id": session and session_named(session)}, as_json)


@main.command()
@location_options
def doctor(**options: Any) -> None:
    """Say what was found, what is wrong, and how to mend it."""
    from threadrail.cli.doctor import examine

    findings = list(examine(choose_location(options)))
    colours = {"ok": "green", "note": "yellow", "problem": "red"}
    for level, text in findings:
        click.echo(f"{click.style(level.ljust(7), fg=colours[level])} {text}")
    raise SystemExit(int(any(finding.level == "problem" for finding in findings)))
