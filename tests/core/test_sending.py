"""Sending a draft: once, to what the screen showed, and in turn."""

import asyncio
from dataclasses import replace

import pytest

from tests.support.outlines import Network, head, settle
from threadrail_web.core.drafts import Draft
from threadrail_web.core.sending import Arrival, Destination, Outbox, Sender
from threadrail_web.core.sessions import RequestFailed

pytestmark = pytest.mark.anyio
TO_SESSION = Destination(head(), "opencode", "/project", {"agent": "build"})
TO_NEW = TO_SESSION._replace(session=None)


class Server:
    def __init__(self):
        self.requests, self.failure, self.arrived_in, self.agrees = [], None, None, True

    async def confirm_final_undo(self, action):
        return self.agrees

    async def commands_like(self, word, to):
        return ["/review"]

    async def call_off(self, message_id):
        self.requests.append(("call-off", {"messageID": message_id}))
        return self.arrived_in

    async def start(self, request):
        await self.follow_up("", "start", request)
        return "ses_new"

    async def follow_up(self, session_id, route, request):
        self.requests.append((route, request))
        failure, self.failure = self.failure, None
        if failure:
            raise RequestFailed(failure, "No")


class Page:
    def __init__(self):
        self.server, self.draft = Server(), Draft()
        self.sender = Sender(self.server)

    async def send(self, text, to=TO_SESSION):
        def keep_attempt(attempt):
            self.draft = replace(self.draft, attempt=attempt)

        self.draft = replace(self.draft, text=text)
        return await self.sender.send(self.draft, to, keep_attempt)

    async def fail(self, text, reason):
        self.server.failure = reason
        with pytest.raises(RequestFailed):
            await self.send(text)

    def seen(self):
        """Each request's route, and the number of its ID among those used."""
        ids = list(dict.fromkeys(request["messageID"] for _, request in self.server.requests))
        return [(route, ids.index(request["messageID"])) for route, request in self.server.requests]


@pytest.fixture
def page():
    return Page()


@pytest.mark.parametrize(("reason", "second_id"), [("offline", 0), ("invalid", 1)])
async def test_a_prompt_that_may_have_arrived_goes_again_under_its_id(page, reason, second_id):
    await page.fail("Hello", reason)
    await page.send("Hello")
    assert page.seen() == [("prompts", 0), ("prompts", second_id)]


async def test_other_choices_call_off_the_earlier_try(page):
    await page.fail("Hello", "offline")
    await page.send("Hello", TO_SESSION._replace(choices={"agent": "plan"}))
    assert page.seen() == [("prompts", 0), ("call-off", 0), ("prompts", 1)]
    assert page.server.requests[-1][1]["agent"] == "plan"


async def test_what_has_arrived_after_all_is_not_sent_again(page):
    await page.fail("Hello", "offline")
    page.server.arrived_in = "ses_a"
    assert await page.send("Hello, and more") == Arrival("ses_a", ["Hello"], was_earlier=True)
    assert page.seen() == [("prompts", 0), ("call-off", 0)]


@pytest.mark.parametrize(("text", "route"), [("!ls", "commands"), ("/review x", "commands"), ("/etc/x", "prompts")])
async def test_only_a_known_command_goes_as_one(page, text, route):
    await page.send(text)
    assert page.seen() == [(route, 0)]


async def test_an_undo_is_made_final_only_with_the_users_word(page):
    undone, page.server.agrees = TO_SESSION._replace(session=head(undo="m1")), False
    assert (await page.send("Hello", undone), page.server.requests) == (None, [])
    page.sender.agree_to_undo("ses_a", "m1")
    await page.send("Hello", undone)
    assert page.server.requests[0][1]["finalUndo"] is True
    assert await page.send("Hello", undone) is None


@pytest.mark.parametrize("first_arrives", [True, False])
async def test_a_second_enter_sends_only_the_new_text_and_only_after_the_first(first_arrives):
    async def show(arrival, to):
        pass

    network = Network()
    outbox = Outbox(lambda draft, to: network((draft.text, to.session and to.session.id)), show)
    sending = asyncio.gather(*(outbox.add(Draft(text), TO_NEW) for text in ("First", "First and second")))
    await settle()
    assert (network.requests, outbox.is_empty) == ([("First", None)], False)
    await network.answer(Arrival("ses_new", ["First"]) if first_arrives else None)
    if first_arrives:
        await network.answer(Arrival("ses_new", ["and second"]))
    await sending
    assert (network.requests[1:], outbox.is_empty) == ([("and second", "ses_new")] * first_arrives, True)
