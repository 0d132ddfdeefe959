"""The environment of an OpenCode that Threadrail starts."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from threadrail.domain.errors import NoDriver

CONFIG_VARIABLE = "OPENCODE_CONFIG_CONTENT"
NPM_TIMEOUT_MS = 20_000

_WITHHELD = re.compile(r"THREADRAIL_|OPENCODE_.*(PASSWORD|USERNAME)$")
# With any plugin loaded, 1.x waits for npm in each new `.opencode` folder. Offline, npm's retries take over a minute.
_IMPATIENT_NPM = {"npm_config_fetch_retries": "0", "npm_config_fetch_timeout": str(NPM_TIMEOUT_MS)}


def inherited(environment: Mapping[str, str]) -> dict[str, str]:
    """Leaves out our own settings and any server's credentials, which agents' shells would get."""
    return {name: value for name, value in environment.items() if not _WITHHELD.match(name)}


def additions_for_v1(environment: Mapping[str, str], plugin: Path, password: str) -> dict[str, str]:
    chosen = {name.lower() for name in environment}
    npm = {name: value for name, value in _IMPATIENT_NPM.items() if name not in chosen}
    return npm | {
        "OPENCODE_SERVER_PASSWORD": password,
        CONFIG_VARIABLE: _with_plugin(environment.get(CONFIG_VARIABLE) or "{}", plugin),
        "OPENCODE_NOT_FOR_SHELLS": " ".join(npm),  # the plugin clears these in agents' shells
    }


def _with_plugin(content: str, plugin: Path) -> str:
    import json5  # OpenCode allows comments and trailing commas

    try:
        config = json5.loads(content)
        config["plugin"] = [*config.get("plugin", ()), plugin.as_uri()]
    except (ValueError, TypeError, AttributeError):
        raise NoDriver(f"{CONFIG_VARIABLE} is not a JSON object. Mend it, then start Threadrail again.") from None
    return json.dumps(config)
