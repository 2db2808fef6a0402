"""The guarantees at the top of `kube/informer.py`, against the simulated API server."""

import asyncio
from contextlib import suppress

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from kueue_appwrapper.kube.errors import ApiError
from kueue_appwrapper.kube.informer import Informer
from kueue_appwrapper.kube.resources import POD_TEMPLATES
from tests.builders import pod_template
from tests.unit.simulation.apiserver import NAMESPACE, ApiServer
from tests.unit.simulation.link import FAULTS, Link
from tests.unit.simulation.loop import Loop

KIND = POD_TEMPLATES.kind
names = st.sampled_from("ab")


def version(manifest):
    return int(manifest["metadata"]["resourceVersion"])


class CacheAgainstServer(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.loop = Loop()
        self.server = ApiServer(self.loop.wall_time)
        self.link = Link(self.server)
        self.newest, self.told, self.dropped = {}, {}, set()
        self.reported_gone = set()
        self.informer = Informer(
            self.link,
            POD_TEMPLATES,
            lambda manifest: manifest,
            index=lambda manifest: version(manifest) % 2,
            on_change=self._changed,
        )
        self.shown = {}
        self.watching = self.loop.create_task(self.informer.run())
        self.loop.run_until_idle()

    @rule(name=names, deletes=st.booleans())
    def someone_writes(self, name, deletes):
        found = self.server.find(KIND, name)
        if found is None:
            self.server.create(pod_template(name))
        elif deletes:
            self.server.delete(found)
        else:
            self.server.change(found, stamp=self.server.version)

    @rule(name=names, whole_list=st.booleans(), at_once=st.booleans())
    def live_read(self, name, whole_list, at_once):
        async def read():
            with suppress(ApiError):
                if whole_list:
                    await self.informer.read_all(NAMESPACE, "", 0)
                else:
                    await self.informer.read(NAMESPACE, name)
            # A live read does not call `on_change`, because its caller already has the result.
            for known in "ab" if whole_list else name:
                self._look_at(known)

        self.loop.create_task(read())
        self.loop.run_until_idle()
        if at_once:
            self.link.lagging = {KIND}
            self._deliver_all()
            self.link.lagging = set()

    @rule(pick=st.integers(0, 3))
    def deliver(self, pick):
        if moves := self.link.moves():
            moves[pick % len(moves)]()
            self.loop.run_until_idle()

    @rule(fault=st.sampled_from(FAULTS))
    def a_request_fails(self, fault):
        self.link.faults.append(fault)

    @rule()
    def the_watch_expires(self):
        self.link.expire_watches()
        self._pause()

    @invariant()
    def nothing_goes_back_in_time(self):
        for name in "ab":
            was, cached = self.shown.get(name), self.informer.get(NAMESPACE, name)
            uid = cached and cached["metadata"]["uid"]
            if was and was != uid:
                self.dropped.add(was)
            self.shown[name] = uid
            if cached and uid in {*self.dropped, was}:
                assert uid not in self.dropped
                assert version(cached) >= self.newest[name]
            if cached:
                self.newest[name] = version(cached)

    @invariant()
    def the_index_matches(self):
        indexed = [*self.informer.indexed(0), *self.informer.indexed(1)]
        assert sorted(map(version, indexed)) == sorted(map(version, self.informer))

    def teardown(self):
        try:
            self.link.faults.clear()
            for _ in range(3):
                self._deliver_all()
                self._pause()
            assert not self.watching.done()
            for name in "ab":
                truth = self.server.find(KIND, name)
                assert self.informer.get(NAMESPACE, name) == truth
                assert self.told.get(name) == truth
            assert self.dropped <= self.reported_gone
        finally:
            for task in asyncio.all_tasks(self.loop):
                task.cancel()
            self.loop.run_until_idle()
            self.loop.close()

    def _changed(self, key, old, new):
        self._look_at(key[1])
        if old and not (new and new["metadata"]["uid"] == old["metadata"]["uid"]):
            self.reported_gone.add(old["metadata"]["uid"])

    def _look_at(self, name):
        self.told[name] = self.informer.get(NAMESPACE, name)

    def _deliver_all(self):
        while self.link.moves():
            self.deliver(0)
            self.nothing_goes_back_in_time()

    def _pause(self):
        self.loop.run_until_idle()
        self.loop.elapsed += 10
        self.loop.run_until_idle()


@pytest.mark.parametrize("replaced", [False, True])
def test_a_deletion_that_a_read_found_is_reported_though_the_watch_expires(replaced):
    history = CacheAgainstServer()
    history.someone_writes("a", deletes=False)
    history.live_read("a", whole_list=False, at_once=True)
    history.nothing_goes_back_in_time()
    history.someone_writes("a", deletes=True)
    if replaced:
        history.someone_writes("a", deletes=False)
    history.live_read("a", whole_list=False, at_once=True)
    history.the_watch_expires()
    history.teardown()
    assert len(history.reported_gone) == 1


def test_a_lagging_watch_does_not_bring_back_an_object_whose_name_was_reused():
    history = CacheAgainstServer()
    history.live_read("b", whole_list=False, at_once=True)
    history.someone_writes("a", deletes=False)
    history.live_read("a", whole_list=False, at_once=True)
    history.someone_writes("a", deletes=False)
    history.someone_writes("a", deletes=True)
    for deletes in (False, True):
        history.someone_writes("a", deletes)
        history.live_read("a", whole_list=False, at_once=True)
    history.deliver(0)
    assert history.informer.get(NAMESPACE, "a") is None
    history.teardown()


TestCacheAgainstServer = CacheAgainstServer.TestCase
TestCacheAgainstServer.settings = settings(deadline=None, derandomize=True, max_examples=100)
