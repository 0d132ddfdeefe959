"""Whatever one message holds, the others are shown, exported and found."""

from contextlib import closing

import pytest

from tests.support.indexing import Searcher
from tests.support.server import history, outline_pages
from threadrail.domain.unreadable import TITLE
from threadrail.sources.opencode.storage import rows_v1, rows_v2

ODD_VALUES = {
    "a huge number": "100000000000000000000",
    "a number of 5,000 digits": "9" * 5000,
    "an infinite number": "1e999",
    "half a character": '"\\ud83d"',
    **{f"{depth} levels": "[" * depth + "]" * depth for depth in (500, 940, 960, 980, 1500)},
}


def shown_everywhere(writer, http, bad):
    """Gives the page, after checking that each view still has the message that follows the bad one."""
    after = writer.say("ses_a", "Aardvark")
    page = http.get("/s/ses_a").text
    window = http.post("/ui/window", json={"sessionID": "ses_a"}).text
    exports = [http.get("/api/sessions/ses_a/export", params={"format": kind}).text for kind in ("md", "html", "json")]
    previews = str(history(http, "outlinePreview", "ses_a", messageIDs=[*bad, after]))
    native = http.post("/api/session-history/window", json={"sessionID": "ses_a", "target": {"kind": "latest"}}).text
    assert ["Aardvark" in view for view in (page, window, *exports, previews, native)] == [True] * 7
    assert outline_pages(http, "ses_a")[0]["total"] == len(bad) + 1
    with closing(Searcher(writer.path)) as searcher:
        assert searcher.catch_up().ids("aardvark") == [after]
        searcher.ids("odd")
    return page


def test_odd_arguments_of_tools(writer, http):
    writer.session()
    bad = []
    for name, value in ODD_VALUES.items():
        bad.append(writer.say("ses_a", "", tools=[("odd", {"title": name, "value": "VALUE"}, "Done")]))
        table = "session_message" if writer.major == 2 else "part"
        writer.db.execute(f"update {table} set data = replace(data, '\"VALUE\"', ?)", (value,))
    assert "a huge number" in shown_everywhere(writer, http, bad)
    assert "100000000000000000000" in http.get(f"/ui/s/ses_a/m/{bad[0]}/parts/0").text
    assert {http.get(f"/ui/s/ses_a/m/{key}/parts/0").status_code for key in bad} == {200}


@pytest.mark.parametrize("stage", ["reading", "showing"])
def test_a_fault_in_one_message_is_one_card_with_a_download(writer, http, monkeypatch, stage):
    rows = rows_v2 if writer.major == 2 else rows_v1
    read = rows.message

    def faulty(header, *row):
        message = read(header, *row)
        if header.id == bad and stage == "reading":
            raise KeyError(header)
        if header.id == bad:
            message.parts[0] = type(message.parts[0])(text=object())
        return message

    writer.session()
    bad = writer.say("ses_a", "Odd words")
    monkeypatch.setattr(rows, "message", faulty)
    assert shown_everywhere(writer, http, [bad]).count(TITLE) == 1
    assert "Odd words" in http.get(f"/ui/s/ses_a/m/{bad}/download").text
