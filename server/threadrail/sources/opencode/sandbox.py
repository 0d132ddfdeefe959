"""A private home in which real OpenCode runs offline, against a model on loopback."""

import json
import os
from pathlib import Path
from typing import Any

from threadrail.sources.opencode import discovery

PROVIDER = "demo"
MODELS = {"scripted": "Scripted model", "scripted-mini": "Scripted model (mini)"}
CONTEXT_TOKENS = 200_000

_SWITCHED_OFF = (
    "AUTOUPDATE", "MODELS_FETCH", "FREE_MODELS", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "CLAUDE_CODE", "EXTERNAL_SKILLS",
)  # fmt: skip
_INHERITED = ("PATH", "LANG", "SHELL", "SYSTEMROOT", "COMSPEC", "PATHEXT")
_FOLDERS = {
    "TMPDIR": "tmp",
    "XDG_CONFIG_HOME": ".config",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
    "XDG_CACHE_HOME": ".cache",
}


def environment(home: Path) -> dict[str, str]:
    """Makes an environment in which nothing leads to the user's own configuration, keys or database."""
    return (
        {name: os.environ[name] for name in _INHERITED if name in os.environ}
        | {"HOME": str(home), "USERPROFILE": str(home)}
        | {name: str(home / folder) for name, folder in _FOLDERS.items()}
        | {f"OPENCODE_DISABLE_{feature}": "1" for feature in _SWITCHED_OFF}
    )


def prepare(home: Path, major: int, model_url: str, *, api_key: str = "unused", **settings: Any) -> dict[str, str]:
    """Writes the configuration and gives the environment to run with. Shell commands that start with `rm` ask first."""
    variables = environment(home)
    for name in _FOLDERS:
        Path(variables[name]).mkdir(parents=True, exist_ok=True)
    folder = discovery.config_folder(variables)
    # 1.x waits for npm to install its plugin library, unless it seems to be there.
    (folder / "node_modules").mkdir(parents=True, exist_ok=True)
    (folder / "package-lock.json").write_text('{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}')
    connection = {"baseURL": model_url, "apiKey": api_key}
    config = (_config_v2 if major >= 2 else _config_v1)(connection)
    common = {"share": "disabled", "model": f"{PROVIDER}/scripted"}
    (folder / "opencode.json").write_text(json.dumps(common | config | settings, indent=2))
    return variables


def _models(**fields: Any) -> dict[str, Any]:
    common = {"limit": {"context": CONTEXT_TOKENS, "output": 32_000}, "cost": {"input": 3, "output": 15}}
    return {model: {"name": name} | common | fields for model, name in MODELS.items()}


def _config_v2(connection: dict[str, str]) -> dict[str, Any]:
    capabilities = {"tools": True, "input": ["text", "image", "pdf"], "output": ["text"]}
    provider = {"name": "Demo", "package": "@opencode/ai/providers/openai-compatible", "settings": connection}
    return {
        "update": "disable",
        "providers": {PROVIDER: provider | {"models": _models(capabilities=capabilities, variants=[{"id": "high"}])}},
        "permissions": [{"action": "shell", "resource": "rm *", "effect": "ask"}],
    }


def _config_v1(connection: dict[str, str]) -> dict[str, Any]:
    models = _models(modalities={"input": ["text", "image", "pdf"], "output": ["text"]}, variants={"high": {}})
    provider = {"name": "Demo", "npm": "@ai-sdk/openai-compatible", "options": connection, "models": models}
    return {
        "autoupdate": False,
        "lsp": False,
        "formatter": False,
        "enabled_providers": [PROVIDER],
        "provider": {PROVIDER: provider},
        "permission": {"bash": {"*": "allow", "rm *": "ask"}},
    }
