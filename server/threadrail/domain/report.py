"""What a session reports."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from threadrail.domain import units
from threadrail.domain.wire import Camel

INLINE_UNITS = 1024
MAX_SUMMARY_UNITS = 1_000_000
MAX_ARTIFACTS = 16

Status = Literal["success", "failure", "partial"]
Origin = Literal["agent", "system"]


class Artifact(Camel, omit_defaults=True):
    kind: Annotated[str, Meta(min_length=1, max_length=32, description="Such as file, branch, commit or url.")]
    value: Annotated[str, Meta(min_length=1, max_length=512)]
    label: Annotated[str, Meta(max_length=120)] | None = None


class Submission(Camel):
    title: Annotated[str, Meta(min_length=1, max_length=200)]
    status: Status
    summary: Annotated[
        str, Meta(min_length=1, max_length=MAX_SUMMARY_UNITS, description="The whole report, in Markdown.")
    ]
    abstract: (
        Annotated[str, Meta(max_length=INLINE_UNITS, description="The gist. Give one if the summary is long.")] | None
    ) = None
    artifacts: Annotated[list[Artifact], Meta(max_length=MAX_ARTIFACTS, description="What the work produced.")] = []

    def __post_init__(self) -> None:
        for name, text, limit in (
            ("summary", self.summary, MAX_SUMMARY_UNITS),
            ("abstract", self.abstract, INLINE_UNITS),
        ):
            if units.length(text or "") > limit:
                raise ValueError(f"`{name}` is over the limit of {limit:,} UTF-16 code units")


class Report(Struct, frozen=True):
    id: str
    session_id: str
    origin: Origin
    content: Submission
