"""The address bar, Back and Forward, and where each session was left."""

from tests.support.outlines import MemoryValueStore
from threadrail_shared.places import Place
from threadrail_web.core.routing import MAX_SAVED_PLACES, Router


class Tab:
    """A browser's history, with a page that is at `place`."""

    def __init__(self, path="/"):
        self.entries, self.index, self.place, self.store = [(None, path)], 0, None, MemoryValueStore()
        self.load()

    key = property(lambda self: self.entries[self.index][0])
    path = property(lambda self: self.entries[self.index][1])

    def load(self, was_reloaded=False):
        self.router = Router(self, self.store, lambda: self.place, was_reloaded=was_reloaded)

    def push(self, key, path):
        self.index += 1
        self.entries[self.index :] = [(key, path)]

    def replace(self, key, path):
        self.entries[self.index] = key, path

    def visit(self, place, new_entry=True):
        self.router.save()
        self.place = place
        self.router.arrived(place, new_entry=new_entry)

    def go(self, steps):
        self.index += steps
        return self.router.went_back_or_forward()


def saved(*fields):
    return Place(*fields, saved=True)


def test_back_and_forward_return_to_where_the_reader_had_scrolled():
    tab = Tab()
    tab.visit(Place("a", "m1"))
    tab.place = Place("a", "m5", -20)
    tab.visit(Place("b", "m1"))
    tab.place = Place("b", "m9", -3)  # not yet in the address
    assert tab.go(-1) == saved("a", "m5", -20)
    tab.visit(Place("a", "m5", -20), new_entry=False)
    assert tab.go(1) == saved("b", "m9", -3)
    assert [path for _, path in tab.entries] == ["/", "/s/a/m/m5", "/s/b/m/m1"]


def test_a_sessions_link_opens_where_it_was_left_and_a_messages_link_at_the_message():
    tab = Tab()
    tab.visit(Place("a", "m5", -20))
    tab.visit(None)
    assert (tab.router.resolve("/s/a"), tab.router.resolve("/s/a/m/m1")) == (saved("a", "m5", -20), Place("a", "m1"))
    tab.visit(Place("a"))  # at the latest message
    tab.visit(None)
    assert (tab.router.resolve("/s/a"), tab.router.resolve("/")) == (Place("a"), None)


def test_the_same_address_makes_no_second_entry():
    tab = Tab()
    for _ in range(2):
        tab.visit(Place("a"))
    assert len(tab.entries) == 2


def test_a_reload_that_has_lost_its_key_goes_by_the_sessions_place():
    tab = Tab()
    tab.visit(Place("a", "m5", -20))
    tab.router.remember()
    tab.replace(None, "/s/a/m/stale")
    tab.load(was_reloaded=True)
    assert tab.router.entry() == saved("a", "m5", -20)


def test_only_the_latest_places_are_kept():
    tab = Tab()
    for number in range(MAX_SAVED_PLACES + 2):
        tab.visit(Place(str(number), "m"))
    assert (tab.router.resolve("/s/0").saved, tab.router.resolve("/s/1").saved) == (False, True)
