"""Combines permission rules. Of several that match a call, the last one decides.

In a pattern, `*` stands for any text and `?` for one character. A closing ` *` also stands for nothing at all.
"""

import re
from collections.abc import Sequence
from functools import cache
from itertools import product

from threadrail.domain.prompts import Rule

_FREEDOM = {"deny": 0, "ask": 1, "allow": 2}


_UNMATCHED = Rule("*", "*", "ask")


def confined(own: Sequence[Rule], ceiling: Sequence[Rule]) -> list[Rule]:
    """Rules that decide every call as the stricter of `own` and `ceiling` does.

    Each rule of the ceiling is followed by its overlap with each of the own rules. So the last match is the
    overlap of the ceiling's last match with the last own one.
    """
    rules = []
    for outer in [_UNMATCHED, *ceiling]:
        if outer.effect == "deny":
            rules.append(outer)
            continue
        for inner in [_UNMATCHED, *own]:
            effect = min(outer.effect, inner.effect, key=_FREEDOM.__getitem__)
            overlaps = product(_overlap(outer.action, inner.action), _overlap(outer.resource, inner.resource))
            rules += [Rule(action, resource, effect) for action, resource in overlaps]
    last_of_each = {(rule.action, rule.resource): index for index, rule in enumerate(rules)}
    return [rules[index] for index in sorted(last_of_each.values())]


def _overlap(one: str, other: str) -> list[str]:
    """Patterns that together match just what both of these do."""
    if other in ("*", one):
        return [one]
    if one == "*":
        return [other]
    found = {pattern for pair in product(_readings(one), _readings(other)) for pattern in _common(*pair)}
    # A doubled star keeps a result from standing for nothing at all.
    return sorted(f"{pattern}*" if pattern.endswith(" *") else pattern for pattern in found)


def _readings(pattern: str) -> list[str]:
    plain = re.sub(r"\*+", "*", pattern)
    return [plain, plain.removesuffix(" *")] if pattern.endswith(" *") else [plain]


def _common(one: str, other: str) -> set[str]:
    @cache
    def rest(first: str, second: str) -> frozenset[str]:
        if first == "*":
            return frozenset({second})
        if second == "*":
            return frozenset({first})
        if not first or not second:
            return frozenset() if first or second else frozenset({""})
        if first[0] == second[0] == "*":
            return frozenset(f"*{each.lstrip('*')}" for each in rest(first[1:], second) | rest(first, second[1:]))
        if second[0] == "*":
            return rest(second, first)
        if first[0] == "*":
            return rest(first[1:], second) | {second[0] + each for each in rest(first, second[1:])}
        if first[0] != second[0] and "?" not in (first[0], second[0]):
            return frozenset()
        character = second[0] if first[0] == "?" else first[0]
        return frozenset(character + each for each in rest(first[1:], second[1:]))

    return set(rest(one, other))
