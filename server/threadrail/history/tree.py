"""Lays the sessions out as the rows of the sidebar: by project, children under their parent."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from pathlib import PurePath
from typing import Literal, NamedTuple

from threadrail.domain.model import Session
from threadrail.history.catalog import Listing

SESSIONS_PER_PROJECT = 12  # so that one busy project does not bury the others


class Row(NamedTuple):
    kind: Literal["pinned", "project", "session", "more"]
    project: str
    session: Session | None = None
    depth: int = 0
    sessions: int = 0
    name: str = ""  # of a project


def sidebar_rows(
    listing: Listing,
    query: str,
    *,
    archived: bool,
    collapsed: Collection[str],
    expanded: Collection[str],
    pinned: Collection[str],
) -> list[Row]:
    shown = {session.id: session for session in listing.titled(query) if archived or query or not session.archived}
    projects: defaultdict[str, list[Session]] = defaultdict(list)
    for session in shown.values():
        if session.parent_id not in shown or session.parent_id == session.id:
            projects[session.project_root].append(session)

    def family(root: Session) -> Iterator[Row]:
        yield Row("session", root.project_root, root)
        level = 0
        for child, depth in listing.descendants(root.id) if listing.children(root.id) else ():
            # Below a hidden child, sessions are roots of their own.
            if depth <= level + 1:
                level = depth if child.id in shown else depth - 1
                if child.id in shown:
                    yield Row("session", root.project_root, child, depth)

    rows = []
    favourites = [session for session in shown.values() if session.id in pinned]
    if favourites:
        rows += [Row("pinned", ""), *(Row("session", "", session) for session in favourites)]
    names = _distinct_names(projects)
    for project, roots in projects.items():
        rows.append(Row("project", project, sessions=len(roots), name=names[project]))
        if project in collapsed and not query:
            continue
        whole = query or len(projects) == 1 or project in expanded
        for root in roots if whole else roots[:SESSIONS_PER_PROJECT]:
            rows += family(root)
        if not whole and len(roots) > SESSIONS_PER_PROJECT:
            rows.append(Row("more", project, sessions=len(roots)))
    return rows


def _distinct_names(folders: Collection[str]) -> dict[str, str]:
    """Names each folder by the shortest end of its path that no other has."""
    names, pending, length = {}, {folder: PurePath(folder).parts for folder in folders}, 1
    while pending:
        ends = Counter(parts[-length:] for parts in pending.values())
        for folder, parts in list(pending.items()):
            if ends[parts[-length:]] == 1 or length >= len(parts):
                names[folder] = str(PurePath(*parts[-length:]))
                del pending[folder]
        length += 1
    return names
