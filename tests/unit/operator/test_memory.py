import asyncio
import gc
import weakref

from kueue_appwrapper.api.appwrapper import AppWrapper
from kueue_appwrapper.operator import memory


class Knot:
    def __init__(self):
        self.itself = self


def test_a_cycle_that_has_grown_old_is_freed_though_nothing_more_is_allocated(monkeypatch, request):
    threshold = gc.get_threshold()
    request.addfinalizer(lambda: (gc.unfreeze(), gc.set_threshold(*threshold)))
    monkeypatch.setattr(memory, "_SECONDS_BETWEEN_COLLECTIONS", 0.0)

    async def abandon_a_cycle():
        collector, freed = asyncio.create_task(memory.collect_garbage()), asyncio.Event()
        await asyncio.sleep(0)
        knot = Knot()
        weakref.finalize(knot, freed.set)
        gc.collect()
        del knot
        assert not freed.is_set()
        await asyncio.wait_for(freed.wait(), 60)
        collector.cancel()

    asyncio.run(abandon_a_cycle())


def test_parsing_keeps_no_value_of_an_appwrapper():
    text = b'{"metadata": {"uid": "8fbccc30-a96a"}}'

    first, second = (AppWrapper.model_validate_json(text).metadata.uid for _ in range(2))

    assert first == second
    assert first is not second
