"""Permission rules, as OpenCode reads them: the last one that matches decides."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

_FREEDOM = {"deny": 0, "ask": 1, "allow": 2}


class Rule(NamedTuple):
    action: str
    resource: str
    effect: str


def confined(own: Sequence[Rule], ceiling: Sequence[Rule]) -> list[Rule]:
    """Rules that follow `own` as far as they can, and never allow what `ceiling` does not.

    Each rule of the ceiling is followed only by rules that lie within it and are no freer. So the last
    match is always in the group of the ceiling's own last match, and cannot exceed it.
    """
    rules = []
    for outer in [Rule("*", "*", "ask"), *ceiling]:
        rules.append(outer)
        for inner in own if outer.effect != "deny" else ():
            action, resource = _common(outer.action, inner.action), _common(outer.resource, inner.resource)
            if action and resource:
                rules.append(Rule(action, resource, min(outer.effect, inner.effect, key=_FREEDOM.__getitem__)))
    return list(dict.fromkeys(reversed(rules)))[::-1]


def _common(one: str, other: str) -> str | None:
    """The narrower pattern, if one is known to lie within the other."""
    for narrow, wide in ((one, other), (other, one)):
        if wide in ("*", narrow) or (not {*narrow} & {"*", "?"} and "[" not in wide and fnmatchcase(narrow, wide)):
            return narrow
    return None
