"""Changes a message in place. What is the same stays, and with it a selection, the anchor and open cards."""

from threadrail_web.ui.browser import dom


def replace_changed(parent: dom.Element, fresh: dom.Element, start: int = 0) -> None:
    """Makes the children of `parent`, from `start` on, those of `fresh`."""
    old = [dom.required(parent.children.item(index)) for index in range(start, parent.children.length)]
    for element in list(fresh.children):
        same = next((index for index, each in enumerate(old[:8]) if each.isEqualNode(element)), None)
        if same is not None:
            for skipped in old[:same]:
                skipped.remove()
            del old[: same + 1]
        elif old and _grow(old[0], element):
            del old[0]
        elif old:
            old[0].before(element)
        else:
            parent.append(element)
    for leftover in old:
        leftover.remove()


def _grow(element: dom.Element, fresh: dom.Element) -> bool:
    """Appends to a plain paragraph, which keeps a selection in it."""
    if element.tagName != fresh.tagName or element.firstElementChild or fresh.firstElementChild:
        return False
    shown, wanted = element.textContent, fresh.textContent
    if not shown or not wanted.startswith(shown):
        return False
    element.append(wanted[len(shown) :])
    element.normalize()
    return True


def patch_message(message: dom.Element, fresh: dom.Element) -> None:
    def identity(part: dom.Element) -> tuple[str, str]:
        return dom.data(part, "part"), dom.data(part, "checksum")

    existing = {identity(part): part for part in message.children}
    by_index = {key[0]: part for key, part in existing.items() if key[0]}
    parts = []
    for part in list(fresh.children):
        earlier = by_index.get(dom.data(part, "part"))
        if identity(part) in existing:
            part = existing[identity(part)]
        elif earlier and earlier.className == part.className == "prose":
            replace_changed(earlier, part)
            earlier.setAttribute("data-checksum", dom.data(part, "checksum"))
            earlier.removeAttribute("data-stream")
            earlier.setAttribute("data-said", "")
            part = earlier
        elif earlier and earlier.hasAttribute("open") and part.tagName == "DETAILS":
            part.open = True
        parts.append(part)
    dom.set_children(message, parts)
    for role in ("user", "assistant", "system"):  # a prompt can be read before its words are stored
        message.classList.toggle(role, fresh.classList.contains(role))
