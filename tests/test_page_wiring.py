"""The page's Python and its templates name each other's elements and actions by strings. Each needs its counterpart."""

import ast
import re
from pathlib import Path

import pytest

from threadrail.pages.assets import SOURCES
from threadrail.render import templating
from threadrail.render.diff import diff_blocks
from threadrail.render.markdown import render_markdown

TEMPLATES = "\n".join(path.read_text() for path in Path(templating.__file__).with_name("templates").iterdir())
CALLS = [
    node
    for path in SOURCES.rglob("*.py")
    for node in ast.walk(ast.parse(path.read_text()))
    if isinstance(node, ast.Call)
]
SELECTING = {"find": 0, "find_all": 0, "querySelector": 0, "closest": 0, "matches": 0, "delegate": 2}
SET_BY_PYTHON = ("add", "toggle", "create", "setAttribute")
SET_BY_DATA = {"done", "change"}  # classes that a template takes from a notice's or a diff block's kind
pytestmark = pytest.mark.parametrize("major", [2])


def name_of(call):
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def pattern_of(node):
    """A literal as a regular expression, in which the fields of an f-string match any word."""
    if isinstance(node, ast.JoinedStr):
        return "".join(pattern_of(each) or r"\w+" for each in node.values)
    return re.escape(node.value) if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def literals(nodes):
    return [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]


@pytest.fixture
def html(writer, http):
    """The rendered page, which has what macros and loops make, then every template, then what Python renders."""
    writer.session(messages=2)
    folded = [line.html for block in diff_blocks(f"-{'a' * 400}b\n+{'a' * 400}c") for line in block.new]
    markdown = render_markdown("```\nx\n```\n\n| a |\n|---|\n\n$$x$$")
    return http.get("/s/ses_a").text + TEMPLATES + str(markdown) + "".join(folded)


def test_every_selector_names_something_that_exists(html):
    made = " ".join(text for call in CALLS if name_of(call) in SET_BY_PYTHON for text in literals(call.args))
    known = {
        "#": set(re.findall(r'\bid="([\w-]+)"', html)),
        ".": set(re.findall(r"[\w-]+", " ".join([made, *re.findall(r'class="([^"]*)"', html)]))) | SET_BY_DATA,
        "[": set(re.findall(r"data-[\w-]+", html + made)),
    }
    chosen = (call.args[SELECTING[name_of(call)] :][:1] for call in CALLS if name_of(call) in SELECTING)
    selectors = [selector for arguments in chosen for selector in literals(arguments)]
    assert len(selectors) > 100
    for selector in selectors:
        for kind, name in re.findall(r"([#.]|\[(?=data-))([\w-]+)", selector):
            assert name in known[kind], selector
        for attribute, value in re.findall(r"\[(data-[\w-]+)=([\w-]+)\]", selector):
            assert f'{attribute}="{value}"' in html, selector


def test_every_action_has_its_handler_and_every_handler_its_button(html):
    offered = set(re.findall(r'data-action="([\w-]+)"', html))
    offered |= {each.value.value for call in CALLS for each in call.keywords if each.arg == "data_action"}
    on_actions = [call for call in CALLS if ast.unparse(call.func) == "actions.on"]
    commands = [call for call in CALLS if name_of(call) == "command"]
    handled = [pattern for call in on_actions + commands if (pattern := pattern_of(call.args[0]))]
    assert len(offered) > 40
    assert [name for name in offered if not any(re.fullmatch(pattern, name) for pattern in handled)] == []
    assert set(literals(call.args[0] for call in on_actions)) - offered == set()
