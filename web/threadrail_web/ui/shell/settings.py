"""The settings and keys dialogs. Settings belong to the browser, not to the server."""

from collections.abc import Callable, Mapping

from threadrail_web.ui.browser import dom, storage
from threadrail_web.ui.shell.actions import Actions, key_label


def add_settings(actions: Actions, effects: Mapping[str, Callable[[bool], object]]) -> None:
    """Sets up both dialogs. Each checkbox is named after its stored setting, and starts at its default."""
    dialog = dom.find("#settings")
    for box in dom.find_all("input[type=checkbox]", dialog):
        box.checked = storage.load(box.name, box.checked)

    def change(box: dom.Element, _: dom.Event) -> None:
        storage.save(box.name, box.checked)
        actions.perform(effects[box.name](box.checked))

    def show_keys() -> None:
        rows = []
        for command in actions.commands.values():
            if command.key:
                rows.append(dom.create("div", "", command.label))
                rows[-1].append(dom.create("kbd", "", key_label(command.key)))
        dom.find("#keys .keys").replaceChildren(*rows)
        dom.find("#keys").showModal()

    for hint in dom.find_all("[data-key-of]"):
        hint.textContent = key_label(actions.commands[dom.data(hint, "key-of")].key)
    dom.delegate(dialog, "change", "input", change)
    actions.command("settings", "Settings", ",", dialog.showModal)
    actions.command("keys", "Keyboard shortcuts", "?", show_keys)
    actions.on("close-dialog", lambda button: dom.required(button.closest("dialog")).close())
