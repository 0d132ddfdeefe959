"""Checks a prompt's model and agent beforehand. OpenCode would accept wrong ones, and fail later."""

from collections.abc import Iterator

from cachetools import TTLCache

from threadrail.opencode.api.agent import Agent, Mention, Offer, Prompt

OFFER_SECONDS = 60
NO_MODELS = "OpenCode has no provider to talk to. Run “opencode auth login” in a terminal."


class Choices:
    def __init__(self) -> None:
        self._recent: TTLCache[tuple[Agent, str], Offer] = TTLCache(32, OFFER_SECONDS)

    async def offer(self, agent: Agent, directory: str) -> Offer:
        offer = self._recent[agent, directory] = await agent.offer(directory)
        return offer

    async def recent_offer(self, agent: Agent, directory: str) -> Offer:
        return self._recent.get((agent, directory)) or await self.offer(agent, directory)

    async def faults(self, agent: Agent, directory: str, prompt: Prompt) -> list[str]:
        """Nothing is refused on the word of a cache."""
        recent = self._recent.get((agent, directory))
        if recent and not any(_faults(recent, prompt)):
            return []
        return list(_faults(await self.offer(agent, directory), prompt))


def _faults(offer: Offer, prompt: Prompt) -> Iterator[str]:
    if wanted := prompt.model:
        model = next((each for each in offer.models if str(each.choice) == str(wanted)), None)
        if model is None:
            yield f"model {wanted} is not one that OpenCode offers" if offer.models else NO_MODELS
        elif wanted.variant and wanted.variant not in model.variants:
            yield f"variant {wanted.variant} is not one of the model’s: {', '.join(model.variants) or 'it has none'}"
    known = [each.name for each in offer.agents]
    for name in (prompt.agent, *(part.agent for part in prompt.parts if isinstance(part, Mention))):
        if name and name not in known:
            yield f"agent {name} is not one of: {', '.join(each.name for each in offer.agents if not each.hidden)}"
