"""Keeps what each source offers, and checks prompts against it. A program may accept a wrong choice and fail later."""

import os
import time
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

from cachetools import LRUCache

from threadrail.domain.driver import CanRunCommands, Driver
from threadrail.domain.model import Attachment, ModelChoice
from threadrail.domain.prompts import Mention, ModelOffer, Offer, Prompt, SlashCommand
from threadrail_shared.attachments import input_kind

OFFER_SECONDS = 60
MAX_OFFERS = 64


class _Kept(NamedTuple):
    offer: Offer
    read_at: float


class Offers:
    """Asking about a directory makes the program start there, with the plugins and tool servers that it names."""

    def __init__(self) -> None:
        self._kept: LRUCache[tuple[Driver, str], _Kept] = LRUCache(MAX_OFFERS)

    def known_offer(self, driver: Driver, directory: str) -> Offer | None:
        """Gives the offer that was last read, which starts nothing."""
        kept = self._kept.get((driver, directory))
        return kept.offer if kept else None

    async def offer(self, driver: Driver, directory: str) -> Offer:
        offer = await driver.offer(directory)
        self._kept[driver, directory] = _Kept(offer, time.monotonic())
        return offer

    async def recent_offer(self, driver: Driver, directory: str) -> Offer:
        kept = self._kept.get((driver, directory))
        if kept and time.monotonic() - kept.read_at < OFFER_SECONDS:
            return kept.offer
        return await self.offer(driver, directory)

    async def faults(
        self, driver: Driver, directory: str, prompt: Prompt, current: ModelChoice | None = None
    ) -> list[str]:
        """Lists what is wrong with a prompt for a session whose model is `current`."""
        faults = list(_faults(driver, await self.recent_offer(driver, directory), prompt, current))
        if faults:  # the offer may have changed since it was read
            faults = list(_faults(driver, await self.offer(driver, directory), prompt, current))
        if prompt.command and not isinstance(driver, CanRunCommands):
            faults.append(f"{driver.name} runs no commands.")
        elif isinstance(prompt.command, SlashCommand) and isinstance(driver, CanRunCommands):
            known = [each.name for each in await driver.commands(directory)]
            if prompt.command.name not in known:
                faults.append(f"{driver.label} has no command or skill named “{prompt.command.name[:100]}”.")
        return faults


def _faults(driver: Driver, offer: Offer, prompt: Prompt, current: ModelChoice | None) -> Iterator[str]:
    wanted = prompt.model
    model = next((each for each in offer.models if str(each.choice) == str(wanted or current)), None)
    if wanted and not offer.models:
        yield offer.advice
    elif wanted and model is None:
        yield f"model {wanted} is not one that {driver.label} offers"
    elif wanted and model and wanted.variant and wanted.variant not in model.variants:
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
