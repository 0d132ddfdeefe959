"""Checks a prompt beforehand. OpenCode would accept a wrong model, agent or file, and fail later or say nothing."""

import os
import time
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

from cachetools import LRUCache

from threadrail.model import Attachment, ModelChoice
from threadrail.opencode.api.agent import Agent, Mention, ModelOffer, Offer, Prompt, SlashCommand
from threadrail_web.core.attachments import input_kind

OFFER_SECONDS = 60
MAX_OFFERS = 64
NO_MODELS = "OpenCode has no provider to talk to. Run “opencode auth login” in a terminal."


class _Kept(NamedTuple):
    offer: Offer
    read_at: float


class Choices:
    """Asking about a directory makes OpenCode start there, with the plugins and tool servers that it names."""

    def __init__(self) -> None:
        self._kept: LRUCache[tuple[Agent, str], _Kept] = LRUCache(MAX_OFFERS)

    def known_offer(self, agent: Agent, directory: str) -> Offer | None:
        """The last one that was read, which starts nothing."""
        kept = self._kept.get((agent, directory))
        return kept.offer if kept else None

    async def offer(self, agent: Agent, directory: str) -> Offer:
        offer = await agent.offer(directory)
        self._kept[agent, directory] = _Kept(offer, time.monotonic())
        return offer

    async def recent_offer(self, agent: Agent, directory: str) -> Offer:
        kept = self._kept.get((agent, directory))
        if kept and time.monotonic() - kept.read_at < OFFER_SECONDS:
            return kept.offer
        return await self.offer(agent, directory)

    async def faults(
        self, agent: Agent, directory: str, prompt: Prompt, current: ModelChoice | None = None
    ) -> list[str]:
        """Lists what is wrong with a prompt for a session whose model is `current`."""
        faults = list(_faults(await self.recent_offer(agent, directory), prompt, current))
        if faults:  # the offer may have changed since it was read
            faults = list(_faults(await self.offer(agent, directory), prompt, current))
        command = prompt.command
        if isinstance(command, SlashCommand) and command.name not in [
            each.name for each in await agent.commands(directory)
        ]:
            faults.append(f"OpenCode has no command or skill named “{command.name[:100]}”.")
        return faults


def _faults(offer: Offer, prompt: Prompt, current: ModelChoice | None) -> Iterator[str]:
    model = next((each for each in offer.models if str(each.choice) == str(prompt.model or current)), None)
    if wanted := prompt.model:
        if model is None:
            yield f"model {wanted} is not one that OpenCode offers" if offer.models else NO_MODELS
        elif wanted.variant and wanted.variant not in model.variants:
            yield f"variant {wanted.variant} is not one of the model’s: {', '.join(model.variants) or 'it has none'}"
    known = [each.name for each in offer.agents]
    for name in (prompt.agent, *(part.agent for part in prompt.parts if isinstance(part, Mention))):
        if name and name not in known:
            yield f"agent {name} is not one of: {', '.join(each.name for each in offer.agents if not each.hidden)}"
    for part in prompt.parts:
        if isinstance(part, Attachment):
            yield from _attachment_faults(part, model)


def _attachment_faults(attachment: Attachment, model: ModelOffer | None) -> Iterator[str]:
    kind = input_kind(attachment.mime)
    if model and kind != "text" and kind not in model.inputs:
        yield f"{model.name} cannot read {kind} files such as “{attachment.name}”. Choose another model, or remove it."
    if attachment.url.startswith("file:"):
        path = url2pathname(urlsplit(attachment.url).path)
        if not os.path.exists(path):  # noqa: PTH110 - `Path.exists` raises for overlong names
            yield f"There is no file {path}."
