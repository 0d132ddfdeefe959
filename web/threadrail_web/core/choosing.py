"""Which agent, model and variant a prompt goes with."""

from typing import NamedTuple

from threadrail_shared.replies import Choices, ModelInfo, Models
from threadrail_web.core.sessions import Json
from threadrail_web.core.stores import ValueStore

Option = tuple[str, str]  # a value and its label


class Picker(NamedTuple):
    options: list[Option]
    value: str  # empty where there are no options, and for a model's default variant


class Chooser:
    """A session shows its own choices until the user picks others, which are kept until it has them."""

    def __init__(self, store: ValueStore) -> None:
        self._store = store
        self._models: dict[str, ModelInfo] = {}
        self._agents: list[str] = []
        self._session_id: str | None = None
        self._own: dict[str, str] | None = {}  # None until the session's own are known

    def set_offer(self, offer: Models) -> None:
        self._models = {f"{each['providerID']}/{each['modelID']}": each for each in offer["models"]}
        self._agents = [each["name"] for each in offer["agents"] if each["mode"] != "subagent"]

    def set_session(self, session_id: str | None, own: Choices | None) -> None:
        """Switches to a session, whose own choices may not be known yet, or to a new conversation."""
        self._session_id = session_id
        if session_id is None:
            self._own = {}
        elif own is None:
            self._own = None
        else:
            self._own = {name: str(value) for name, value in own.items()}
            if self._picked.items() <= self._own.items():
                self._store.forget(self._storage_key)

    def pick(self, name: str, value: str) -> None:
        picked = {name: value}
        if name == "model":
            picked["variant"] = ""
        elif name == "variant":
            picked["model"] = self.pickers()["model"].value
        self._store.save(self._storage_key, self._picked | picked)

    def pickers(self) -> dict[str, Picker]:
        """Gives what each of the three pickers is to show."""
        if self._own is None:
            return {name: Picker([], "") for name in ("agent", "model", "variant")}
        wanted = self._own | self._picked
        agent = self._picker([(name, name.capitalize()) for name in self._agents], wanted.get("agent"))
        model = self._picker(self._model_options(), wanted.get("model"))
        variant = self._picker(self._variant_options(model.value), wanted.get("variant"))
        return {"agent": agent, "model": model, "variant": variant}

    def context_limit(self) -> int:
        """Gives the tokens that the shown model can hold, or 0 if that is unknown."""
        model = self._models.get(self.pickers()["model"].value)
        return model["contextTokens"] if model else 0

    def fields(self) -> Json:
        """Gives a request's fields for what the pickers show. While they show nothing, for what was picked before."""
        chosen = {name: picker.value for name, picker in self.pickers().items() if picker.options}
        if not chosen and self._session_id:
            chosen = self._picked
        fields: Json = {}
        if chosen.get("agent"):
            fields["agent"] = chosen["agent"]
        if chosen.get("model"):
            provider, _, model = chosen["model"].partition("/")
            fields["model"] = {"providerID": provider, "modelID": model}
            fields["variant"] = chosen.get("variant") or None
        return fields

    @property
    def _storage_key(self) -> str:
        return f"choices:{self._session_id}" if self._session_id else "choices"

    @property
    def _picked(self) -> dict[str, str]:
        return self._store.load(self._storage_key, dict[str, str]())

    def _model_options(self) -> list[Option]:
        if len({each["providerID"] for each in self._models.values()}) > 1:
            return [(key, f"{each['name']} · {each['providerID']}") for key, each in self._models.items()]
        return [(key, each["name"]) for key, each in self._models.items()]

    def _variant_options(self, model: str) -> list[Option]:
        if model not in self._models or not self._models[model]["variants"]:
            return []
        return [("", "Default"), *((name, name.capitalize()) for name in self._models[model]["variants"])]

    def _picker(self, options: list[Option], wanted: str | None) -> Picker:
        if not options:
            return Picker([], "")
        if wanted and wanted in dict(options):
            return Picker(options, wanted)
        if wanted and self._session_id:  # the session has it, though it is not on offer
            return Picker([(wanted, wanted), *options], wanted)
        first_value, _ = options[0]
        return Picker(options, first_value)
