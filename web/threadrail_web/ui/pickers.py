"""The composer's choice of agent, model and variant, and the meter of the model's context."""

from collections.abc import Callable, Sequence

from threadrail_web.core.sessions import Json, RequestFailed
from threadrail_web.ui import client, dom, storage

NO_MODELS = "OpenCode has no provider to talk to. Run “opencode auth login” in a terminal."

Options = list[tuple[str, str]]


class Pickers:
    """A session shows its own choices until the user picks others, which are kept until it has them."""

    def __init__(self, changed: Callable[[], None]) -> None:
        self.problem: str | None = None
        self._changed = changed
        self._selects = {name: dom.find(f"#{name}") for name in ("agent", "model", "variant")}
        self._models: dict[str, Json] = {}
        self._agents: list[str] = []
        self._directory: str | None = None
        self._whole_path = ""
        self._session_id: str | None = None
        self._current: dict[str, str] | None = {}  # None until the session's own are known
        self._shown: dict[str, str] = {}
        self._context_tokens = 0
        self._listed: dict[str, Sequence[tuple[str, str]]] = {}
        self._loading = dom.Latest()
        dom.delegate(
            dom.find("#composer-bar"), "change", "select", lambda select, _: self._pick(select.id, select.value)
        )

    def set_directory(self, directory: str | None) -> None:
        """None while there is no OpenCode to ask."""
        if directory != self._directory:
            self._directory = directory
            self.reload()

    def reload(self) -> None:
        self.problem = None
        self._loading.cancel()
        if self._directory:
            self._loading.run(self._load(self._directory))

    def set_session(self, session_id: str | None, panel: Json) -> None:
        self._session_id, self._context_tokens = session_id, panel.get("contextTokens", 0)
        self._current = _choices_in(panel) if panel or session_id is None else None
        if self._current and self._picked.items() <= self._current.items():
            storage.forget(self._storage_key)
        self._draw()

    def fields(self) -> Json:
        """What the pickers show. While they show nothing, what the user has picked before."""
        chosen = self._shown or (self._picked if self._session_id else {})
        fields: Json = {"agent": chosen["agent"]} if chosen.get("agent") else {}
        if chosen.get("model"):
            provider, _, model = chosen["model"].partition("/")
            fields |= {"model": {"providerID": provider, "modelID": model}, "variant": chosen.get("variant") or None}
        return fields

    async def whole_path(self, typed: str) -> str:
        """A typed folder as the server reads it, once its models are known."""
        await self._loading.finished()
        if self.problem:
            raise RequestFailed("invalid", self.problem)
        return self._whole_path if typed == self._directory else typed

    @property
    def _storage_key(self) -> str:
        return f"choices:{self._session_id}" if self._session_id else "choices"

    @property
    def _picked(self) -> Json:
        return storage.load(self._storage_key, Json())

    def _pick(self, name: str, value: str) -> None:
        picked = {name: value}
        if name == "model":
            picked["variant"] = ""
        elif name == "variant":
            picked["model"] = self._shown["model"]
        storage.save(self._storage_key, self._picked | picked)
        self._draw()

    async def _load(self, directory: str) -> None:
        try:
            offer = await client.post("/api/models", {"directory": directory})
        except RequestFailed as failure:
            is_missing = failure.reason == "invalid"
            self.problem = (
                "There is no such folder." if is_missing else f"The models could not be read. {failure.message}"
            )
        else:
            self._whole_path = offer["directory"]
            self._models = {f"{each['providerID']}/{each['modelID']}": each for each in offer["models"]}
            self._agents = [each["name"] for each in offer["agents"] if each["mode"] != "subagent"]
            self.problem = None if self._models else NO_MODELS
        self._draw()
        self._changed()

    def _draw(self) -> None:
        is_known = self._current is not None
        wanted, self._shown = (self._current or {}) | self._picked, {}
        self._fill("agent", [(name, name.capitalize()) for name in self._agents if is_known], wanted.get("agent"))
        self._fill("model", self._model_options() if is_known else [], wanted.get("model"))
        model = self._models.get(self._shown.get("model", ""), {})
        variants = [(name, name.capitalize()) for name in model.get("variants", ())]
        self._fill("variant", [("", "Default"), *variants] if variants else [], wanted.get("variant"))

        meter, limit = dom.find("#context"), model.get("contextTokens")
        meter.hidden = not (limit and self._context_tokens)
        if limit:
            dom.find("meter", meter).setAttribute("value", str(self._context_tokens / limit))
            dom.find("span", meter).textContent = f"{self._context_tokens / limit:.0%}"
            meter.title = f"Context: {self._context_tokens:,} of {limit:,} tokens"

    def _model_options(self) -> Options:
        if len({each["providerID"] for each in self._models.values()}) > 1:
            return [(key, f"{each['name']} · {each['providerID']}") for key, each in self._models.items()]
        return [(key, each["name"]) for key, each in self._models.items()]

    def _fill(self, name: str, options: Options, wanted: str | None) -> None:
        if wanted and options and wanted not in dict(options):
            if self._session_id:  # the session has it, though it is not on offer
                options = [(wanted, wanted), *options]
            else:
                wanted = None
        select = self._selects[name]
        if options != self._listed.get(name):
            self._listed[name] = options
            select.replaceChildren(*(dom.create("option", "", label, value=value) for value, label in options))
        select.hidden = not options
        if options:
            select.value = self._shown[name] = wanted or options[0][0]


def _choices_in(panel: Json) -> dict[str, str]:
    choices = {"agent": panel["agent"]} if panel.get("agent") else {}
    if model := panel.get("model"):
        choices |= {"model": f"{model['provider']}/{model['model']}", "variant": model["variant"] or ""}
    return choices
