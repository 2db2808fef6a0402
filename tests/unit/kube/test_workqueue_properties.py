"""The guarantees at the top of `kube/workqueue.py`."""

import asyncio
from collections import Counter
from contextlib import closing

import pytest
import uvloop
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from kueue_appwrapper.kube.workqueue import Ticket, Urgency, WorkQueue
from tests.unit.simulation.loop import Loop

repeatable = settings(deadline=None, derandomize=True)

keys = st.tuples(st.sampled_from("mn"), st.sampled_from("abc"))
urgencies, lanes = st.sampled_from(Urgency), st.sampled_from("xy")


def roomy():
    return WorkQueue(1000, 1000)


def take(queue):
    """The next key, which must be there already."""
    with pytest.raises(StopIteration) as returned:
        queue.get().send(None)
    return returned.value.value


def drain(queue):
    return [take(queue) for _ in range(len(queue))]


class AgainstSets(RuleBasedStateMachine):
    """No key is lost, queued twice, delivered early, or given to two workers at once."""

    def __init__(self):
        super().__init__()
        self.loop, self.queue = Loop(), roomy()
        self.wanted, self.working, self.timers = set(), set(), {}

    def teardown(self):
        self.loop.close()

    @rule(key=keys, urgency=urgencies, lane=lanes)
    def add(self, key, urgency, lane):
        self.queue.add(key, Ticket(urgency, lane))
        self.wanted.add(key)

    @rule(key=keys, delay=st.sampled_from((0.5, 1.5, 2.5)), urgency=urgencies)
    def add_after(self, key, delay, urgency):
        self.loop.call_soon(self.queue.add_after, key, delay, Ticket(urgency))
        self.loop.run_until_idle()
        due = self.loop.elapsed + delay
        self.timers[key] = min(due, self.timers.get(key, due))

    @rule()
    def a_second_passes(self):
        self.loop.elapsed += 1
        self.loop.run_until_idle()
        self.wanted |= {key for key, due in self.timers.items() if due < self.loop.elapsed}
        self.timers = {key: due for key, due in self.timers.items() if due > self.loop.elapsed}

    @precondition(lambda self: self.wanted - self.working)
    @rule()
    def get(self):
        key = take(self.queue)
        assert key in self.wanted - self.working
        self.wanted.remove(key)
        self.working.add(key)
        self.timers.pop(key, None)

    @precondition(lambda self: self.working)
    @rule(data=st.data())
    def done(self, data):
        key = data.draw(st.sampled_from(sorted(self.working)))
        self.queue.done(key)
        self.working.remove(key)

    @invariant()
    def each_wanted_key_waits_once(self):
        assert len(self.queue) == len(self.wanted - self.working)


TestAgainstSets = AgainstSets.TestCase
TestAgainstSets.settings = repeatable


@repeatable
@given(st.lists(urgencies, min_size=2, unique=True))
def test_three_keys_in_four_are_the_most_urgent_and_no_urgency_is_starved(levels):
    queue, served = roomy(), Counter()
    for level in levels:
        queue.add(("n", level), Ticket(level))
    for _ in range(16):
        key = take(queue)
        served[key[1]] += 1
        queue.add(key, Ticket(key[1]))
        queue.done(key)
    assert served[min(levels)] == 12
    assert set(served) == set(levels)


@repeatable
@given(st.lists(st.tuples(st.sampled_from("mno"), lanes), max_size=40))
def test_namespaces_and_their_lanes_are_served_round_robin(places):
    queue = roomy()
    for number, (namespace, lane) in enumerate(places):
        queue.add((namespace, f"{lane}{number}"), Ticket(lane=lane))
    order = drain(queue)

    def fair(owners):
        rounds = [owners[:position].count(owner) for position, owner in enumerate(owners)]
        return rounds == sorted(rounds)

    assert len(order) == len(places)
    assert fair([namespace for namespace, _ in order])
    assert all(fair([name[0] for n, name in order if n == namespace]) for namespace in "mno")


def test_back_off_doubles_up_to_a_ceiling_and_success_resets_it():
    queue, key = roomy(), ("n", "a")

    def pause(loop):
        start = loop.elapsed
        loop.call_soon(queue.back_off, key)
        loop.run_until_idle()
        seconds, loop.elapsed = loop.next_timer - start, loop.next_timer + 0.001
        loop.run_until_idle()
        queue.done(take(queue))
        return seconds

    with closing(Loop()) as loop:
        pauses = [pause(loop) for _ in range(12)]
        queue.succeeded(key)
        assert pause(loop) == pytest.approx(0.05)
    assert pauses == pytest.approx([min(0.05 * 2**n, 30) for n in range(12)])


def take_all(queue):
    """The keys that workers would get if none of them ever finished."""
    taken = []
    with closing(Loop()) as loop:

        async def work():
            while True:
                taken.append(await queue.get())

        worker = loop.create_task(work())
        loop.run_until_idle()
        worker.cancel()
        loop.run_until_idle()
    return taken


def crowded(namespaces, ticket=Ticket()):  # noqa: B008
    queue = WorkQueue(64, 16)
    for namespace in range(namespaces):
        for number in range(100):
            queue.add((f"slow-{namespace}", str(number)), ticket)
    return queue, take_all(queue)


@pytest.mark.parametrize("namespaces", [1, 4, 12])
def test_namespaces_whose_work_hangs_leave_room_for_another(namespaces):
    queue, taken = crowded(namespaces)

    queue.add(("quick", "a"))

    assert max(Counter(namespace for namespace, _ in taken).values()) <= 16
    assert take(queue) == ("quick", "a")


def test_an_eviction_overtakes_the_work_that_hangs_in_its_namespace():
    queue, _ = crowded(1)

    queue.add(("slow-0", "99"), Ticket(stops=True))

    assert take(queue) == ("slow-0", "99")


def test_fewer_large_objects_are_worked_on_at_once():
    assert len(crowded(1, Ticket(cost=8))[1]) == 2
    assert len(crowded(20, Ticket(cost=16))[1]) == 4


@pytest.mark.parametrize("delay", [-1, 0, 0.0001, 0.01])
def test_a_short_timer_is_kept_on_the_operators_own_loop(delay):
    async def twice():
        queue = roomy()
        queue.add_after(("m", "a"), delay)
        queue.add_after(("m", "a"), 3600)
        return await asyncio.wait_for(queue.get(), 60)

    assert uvloop.run(twice()) == ("m", "a")
