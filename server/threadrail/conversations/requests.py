"""The requests that send prompts. Only listed fields are accepted, and every fault is reported at once."""

import base64
import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from threadrail.conversations.failures import invalid
from threadrail.domain.model import Attachment, ModelChoice
from threadrail.domain.prompts import Mention, NewSession, Prompt, ShellCommand, SlashCommand
from threadrail.domain.wire import Identifier, PathText, Wire, in_plain_words, typed_path
from threadrail_shared.attachments import Unreadable, sendable_type

MAX_BODY_BYTES = 50 << 20
MAX_PARTS = 100
MAX_ERRORS = 50

Words = Annotated[str, Meta(pattern=r"\S")]
Title = Annotated[str, Meta(max_length=500)]
Delivery = Literal["steer", "queue"]


class Strict(Wire, forbid_unknown_fields=True, kw_only=True):
    pass


class TextPart(Strict, tag="text"):
    text: Words


class FilePart(Strict, tag="file"):
    mime: Identifier
    url: Words
    filename: PathText | None = None


class AgentPart(Strict, tag="agent"):
    name: Identifier


InputPart = TextPart | FilePart | AgentPart
Parts = Annotated[list[InputPart], Meta(min_length=1, max_length=MAX_PARTS)]


class ModelName(Strict):
    provider_id: Identifier
    model_id: Identifier


class Input(Strict):
    type: Literal["prompt"]


class PromptRequest(Strict, kw_only=True):
    message_id: Annotated[str, Meta(pattern=r"\S", max_length=256)]
    parts: Parts
    agent: Identifier | None = None
    variant: Identifier | None = None

    def _prompt(self, model: ModelChoice | None) -> Prompt:
        return _prompt(self.parts, self.agent, model, self.variant)


class StartRequest(PromptRequest, kw_only=True):
    input: Input
    directory: PathText
    model: ModelName
    title: Title | None = None
    parent_id: Identifier | None = None
    metadata: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        self.directory = typed_path(self.directory)

    def prompt(self) -> Prompt:
        return self._prompt(ModelChoice(self.model.provider_id, self.model.model_id))

    def new_session(self) -> NewSession:
        title = self.title and self.title.strip()
        return NewSession(
            directory=self.directory, title=title or None, parent_id=self.parent_id, metadata=self.metadata
        )


class FollowUpRequest(PromptRequest, kw_only=True):
    """A prompt makes a staged undo final, unless `finalUndo` is false; it is then refused instead."""

    session_id: Identifier
    model: ModelName | None = None
    delivery: Delivery | None = None
    final_undo: bool | None = None

    def prompt(self, current: ModelChoice | None) -> Prompt:
        return self._prompt(_model(self.model, self.variant, current))


class CommandRequest(Wire, kw_only=True):
    """While an undo is staged, a command is refused unless `finalUndo` is true."""

    session_id: Identifier
    message_id: Identifier
    line: Annotated[str, Meta(pattern=r"^[!/]\s*\S", max_length=100_000)]
    parts: Annotated[list[FilePart | AgentPart], Meta(max_length=MAX_PARTS)] | None = None
    model: ModelName | None = None
    agent: Identifier | None = None
    variant: Identifier | None = None
    delivery: Delivery | None = None
    final_undo: bool | None = None

    def prompt(self, current: ModelChoice | None) -> Prompt:
        prompt = _prompt(self.parts or (), self.agent, _model(self.model, self.variant, current), self.variant)
        if self.line.startswith("/"):
            name, *arguments = self.line[1:].split(maxsplit=1)
            return replace(prompt, command=SlashCommand(name, "".join(arguments)))
        if self.parts:
            raise invalid(["A shell command cannot take attached files. Remove them, or send a prompt."])
        return replace(prompt, command=ShellCommand(self.line[1:].strip()))


def _model(named: ModelName | None, variant: str | None, current: ModelChoice | None) -> ModelChoice | None:
    """Gives the model that a request asks for. A variant alone applies to the session's current model."""
    if named:
        return ModelChoice(named.provider_id, named.model_id)
    return current if variant else None


def _prompt(parts: Sequence[InputPart], agent: str | None, model: ModelChoice | None, variant: str | None) -> Prompt:
    choice = model and ModelChoice(model.provider, model.model, None if variant == "default" else variant)
    return Prompt(parts=[_content(part) for part in parts], model=choice, agent=agent)


def is_folder(path: str) -> bool:
    return Path(path).is_absolute() and os.path.isdir(path)  # noqa: PTH112 - `Path.is_dir` raises for overlong names


def _content(part: InputPart) -> str | Attachment | Mention:
    if isinstance(part, FilePart):
        return _attachment(part)
    return part.text if isinstance(part, TextPart) else Mention(part.name)


def _attachment(part: FilePart) -> Attachment:
    name = part.filename or ""
    attachment = Attachment(name, part.mime, part.url)
    try:
        content = attachment.inline_content()
        if content is None:
            return attachment
        mime = sendable_type(name or "The attachment", part.mime.partition(";")[0].lower(), content)
    except Unreadable as error:
        raise invalid([str(error)]) from None
    except ValueError:
        raise invalid([f"The URL of “{name or 'an attachment'}” is not valid base64."]) from None
    return Attachment(name, mime, f"data:{mime};base64,{base64.b64encode(content).decode()}")


R = TypeVar("R", bound=Strict)

_PART_TYPES = {kind.__struct_config__.tag: kind for kind in get_args(InputPart)}


def parse(body: object, kind: type[R]) -> R:
    fields = without_nulls(body)
    try:
        return msgspec.convert(fields, kind)
    except msgspec.ValidationError as first:
        raise invalid(list(_faults(fields, kind, ""))[:MAX_ERRORS] or [str(first)]) from None


def _faults(fields: Any, kind: Any, place: str) -> Iterator[str]:
    """Lists every fault. msgspec stops at the first, so each field is tried on its own."""
    nested = next(
        (each for each in (kind, *get_args(kind)) if isinstance(each, type) and issubclass(each, Strict)), None
    )
    if kind is Parts and isinstance(fields, list) and 0 < len(fields) <= MAX_PARTS:
        for index, part in enumerate(fields):
            tag = part.get("type") if isinstance(part, dict) else None
            if isinstance(tag, str) and tag in _PART_TYPES:
                others = {name: value for name, value in part.items() if name != "type"}
                yield from _faults(others, _PART_TYPES[tag], f"{place}[{index}]")
            else:
                yield f"{place}[{index}].type must be one of: {', '.join(map(str, _PART_TYPES))}"
    elif nested and isinstance(fields, dict):
        known, prefix = {field.encode_name: field for field in msgspec.structs.fields(nested)}, place and f"{place}."
        yield from (f"{prefix}{name[:100]} is not supported" for name in fields if name not in known)
        for name, field in known.items():
            if name in fields:
                yield from _faults(fields[name], field.type, prefix + name)
            elif field.required:
                yield f"{prefix}{name} is required"
    else:
        try:
            msgspec.convert(fields, kind)
        except msgspec.ValidationError as error:
            blank = isinstance(fields, str) and not fields.strip()
            if blank or fields == []:
                yield f"{place} must not be empty"
            else:
                yield f"{place or 'body'}: {in_plain_words(error)[:200]}"


def without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: without_nulls(item) for name, item in value.items() if item is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value


def fingerprint(request: object) -> str:
    """Hashes a request, whatever the order of its keys. The order of lists counts."""
    return hashlib.sha256(msgspec.json.encode(without_nulls(msgspec.to_builtins(request)), order="sorted")).hexdigest()
