"""The requests that send prompts. Only listed fields are accepted, and every fault is reported at once."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args

import msgspec
from msgspec import Meta

from threadrail.conversations.results import invalid
from threadrail.model import Attachment, ModelChoice
from threadrail.opencode.api.agent import Delivery, Mention, NewSession, Prompt
from threadrail.wire import Identifier, PathText, Wire, typed_path

MAX_BODY_BYTES = 50 << 20
MAX_PARTS = 100
MAX_ERRORS = 50

Words = Annotated[str, Meta(pattern=r"\S")]
Title = Annotated[str, Meta(max_length=500)]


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

    def _prompt(self, model: ModelChoice | None, delivery: Delivery = "steer") -> Prompt:
        parts = [_content(part) for part in self.parts]
        choice = model and ModelChoice(model.provider, model.model, None if self.variant == "default" else self.variant)
        return Prompt(parts=parts, model=choice, agent=self.agent, delivery=delivery)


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
    session_id: Identifier
    model: ModelName | None = None
    delivery: Delivery | None = None

    def prompt(self, current: ModelChoice | None) -> Prompt:
        """A variant alone applies to the session's current model."""
        named = self.model and ModelChoice(self.model.provider_id, self.model.model_id)
        return self._prompt(named or (current if self.variant else None), self.delivery or "steer")


def is_folder(path: str) -> bool:
    return Path(path).is_absolute() and os.path.isdir(path)  # noqa: PTH112 - `Path.is_dir` raises for overlong names


def _content(part: InputPart) -> str | Attachment | Mention:
    if isinstance(part, FilePart):
        return Attachment(part.filename or "", part.mime, part.url)
    return part.text if isinstance(part, TextPart) else Mention(part.name)


R = TypeVar("R", bound=Strict)

_PART_TYPES = {kind.__struct_config__.tag: kind for kind in get_args(InputPart)}


def parse(body: object, kind: type[R]) -> R:
    fields = without_nulls(body)
    try:
        return msgspec.convert(fields, kind)
    except msgspec.ValidationError as first:
        raise invalid(list(_faults(fields, kind, ""))[:MAX_ERRORS] or [str(first)]) from None


def _faults(fields: Any, kind: Any, place: str) -> Iterator[str]:
    """msgspec stops at the first fault, so each field is tried on its own."""
    nested = next(
        (each for each in (kind, *get_args(kind)) if isinstance(each, type) and issubclass(each, Strict)), None
    )
    if kind is Parts and isinstance(fields, list) and 0 < len(fields) <= MAX_PARTS:
        for index, part in enumerate(fields):
            if isinstance(part, dict) and isinstance(tag := part.get("type"), str) and tag in _PART_TYPES:
                yield from _faults(
                    {k: v for k, v in part.items() if k != "type"}, _PART_TYPES[tag], f"{place}[{index}]"
                )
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
            yield f"{place} must not be empty" if blank or fields == [] else f"{place or 'body'}: {str(error)[:200]}"


def without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: without_nulls(item) for name, item in value.items() if item is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value


def fingerprint(request: object) -> str:
    """The same for the same request, whatever the order of its keys. The order of lists counts."""
    return hashlib.sha256(msgspec.json.encode(without_nulls(msgspec.to_builtins(request)), order="sorted")).hexdigest()
