"""The real AppWrapper controller in a simulated cluster, run one request or write at a time."""

import logging
import random
import time
from contextlib import ExitStack
from dataclasses import replace
from unittest import mock

from kueue_appwrapper.api.config import Config
from kueue_appwrapper.operator.options import CONTROLLERS as OPERATOR_CONTROLLERS
from kueue_appwrapper.operator.wrappers import controller
from kueue_appwrapper.operator.wrappers.last_logs import LastLogs
from kueue_appwrapper.workload.capabilities import Feature, gates_of
from kueue_appwrapper.workload.kueue import KueueConfig, KueueSettings, Mode
from tests.faults.checker import Checker
from tests.unit.simulation.apiserver import NAMESPACE, ApiServer
from tests.unit.simulation.controllers import CONTROLLERS, FLAVOR, add_node
from tests.unit.simulation.integration import integration
from tests.unit.simulation.link import Link
from tests.unit.simulation.loop import Loop
from tests.unit.simulation.webhook import Webhook

_MAX_STEPS = 5_000
_TICK = 0.001
# Longer than the longest back-off and the longest delay of a status write.
_SECONDS_TO_RECOVER = 35
_CONFIG = Config()
_GATES = gates_of({Feature.SLICES: True})


def _no_log(*_):
    """The simulated pods have no logs."""


class World:
    def __init__(self, seed=0, crashes_after_each_write=False, mode="external"):
        builtin = mode == "builtin"
        self.checker, self.loop = Checker(builtin=builtin), Loop()
        self.controllers = (*CONTROLLERS, integration) if builtin else CONTROLLERS
        self.server = ApiServer(self.loop.wall_time, self.checker.see)
        self.link = Link(self.server, self.checker.note_refused_create)
        self._kueue = KueueSettings(Mode(mode), KueueConfig(Mode(mode), gates=_GATES))
        self.server.webhook = Webhook(self.server, _CONFIG.appwrapper, self._kueue)
        self.stalled = frozenset()
        """The cluster's controllers that do nothing until time passes."""
        self.crashes_after_each_write = crashes_after_each_write
        self._random = random.Random()
        self._operator, self._moves = None, {}
        self._recovered_at = 0
        for kind, name in (("Namespace", NAMESPACE), ("ResourceFlavor", FLAVOR)):
            self.server.create({"kind": kind, "metadata": {"name": name, "namespace": ""}})
        add_node(self.server)
        self._exits = ExitStack()
        self._exits.enter_context(mock.patch.object(time, "time", self.loop.wall_time))
        # No history has more AppWrappers, and idle workers only make each restart slower.
        self._exits.enter_context(mock.patch.object(controller, "_WORKERS", 12))
        self._exits.enter_context(mock.patch.object(LastLogs, "look_up", _no_log))
        self._exits.callback(random.setstate, random.getstate())
        self.reseed(seed)
        self._raised = raised = []
        handler = logging.Handler(logging.ERROR)
        handler.emit = lambda record: raised.append(handler.format(record))
        controller.log.addHandler(handler)
        self._exits.callback(controller.log.removeHandler, handler)
        self.start_operator()

    def close(self):
        with self._exits:
            self.kill_operator()
            self.loop.close()

    def reseed(self, seed):
        """Fix the order of the next moves, and the jitter of the operator's back-offs."""
        self._random.seed(seed)
        random.seed(seed)

    def start_operator(self):
        if self._operator is None:
            everything = frozenset(OPERATOR_CONTROLLERS)
            self.controller = controller.WrapperController(
                self.link, lambda: _CONFIG.appwrapper, lambda: self._kueue, everything
            )
            self._set_webhook(up=True)
            self._operator = self.loop.create_task(self.controller.run())
            self.loop.run_until_idle()

    def kill_operator(self):
        if self._operator:
            self._set_webhook(up=False)
            self._operator.cancel()
            self.loop.run_until_idle()
            assert self._operator.cancelled(), self._operator.exception()
            self._operator = None

    def set_mode_mismatch(self, mismatch):
        self._kueue = replace(self._kueue, mismatch="simulated mismatch" if mismatch else "")
        if self._operator:
            self.loop.call_soon(self.controller.settings_changed)
            self.loop.run_until_idle()

    def run(self, steps):
        """Make up to that many random moves. False once there is none to make."""
        return all(self._step() for _ in range(steps))

    def run_to_rest(self):
        assert not self.run(_MAX_STEPS), "the cluster never comes to rest"

    def wait(self, seconds, stalled=()):
        """Let time pass. Other controllers resume first, or an AppWrapper would rightly fail."""
        self.stalled, end = frozenset(stalled), self.loop.elapsed + seconds
        self.run_to_rest()
        while self.loop.elapsed < end:
            self._move_clock(min(self.loop.next_timer, end) + _TICK, at_rest=True)
            self.run_to_rest()

    def skip(self, seconds):
        """Let time pass in which nobody gets anything done."""
        self._move_clock(self.loop.elapsed + seconds, at_rest=False)

    def heal(self):
        """End every fault but the crashes after each write, and let the operator catch up."""
        self.link.lagging, self.link.faults, self.link.forbidden = frozenset(), [], frozenset()
        if self._kueue.mismatch:
            self.set_mode_mismatch(False)
        self.start_operator()
        self.wait(_SECONDS_TO_RECOVER)

    def check(self):
        assert not self._raised, self._raised[0]
        assert not self.checker.violations, "\n".join(self.checker.violations)

    def _set_webhook(self, up):
        self.server.webhook.is_up, self.checker.webhook_may_miss = up, not up

    def _move_clock(self, to, at_rest):
        began, self.loop.elapsed = self.loop.elapsed, to
        self._note_faults()
        self.checker.let_time_pass(to - began, watched=at_rest and began >= self._recovered_at)
        self.loop.run_until_idle()

    def _note_faults(self):
        link = self.link
        faulty = link.lagging or link.faults or link.forbidden or link.refusal
        if faulty or self._kueue.mismatch or not self._operator:
            self._recovered_at = self.loop.elapsed + _SECONDS_TO_RECOVER - 1

    def _moves_of(self, actor):
        """A controller's moves follow from what is stored, so they last until that changes."""
        if actor is None:
            return self.link.moves()
        version, moves = self._moves.get(actor, (None, None))
        if version != self.server.version:
            self._moves[actor] = _, moves = self.server.version, list(actor(self.server))
        return moves

    def _step(self):
        # None is the operator, which needs several moves for each write.
        actors = [c for c in self.controllers if c not in self.stalled] + [None] * 5
        self._random.shuffle(actors)
        if not (moves := next(filter(None, map(self._moves_of, dict.fromkeys(actors))), None)):
            return False
        self._note_faults()
        writes, version = self.link.writes, self.server.version
        self._random.choice(moves)()
        self.loop.run_until_idle()
        wrote = self.link.writes > writes and self.server.version > version
        if wrote and self.crashes_after_each_write:
            self.kill_operator()
            self.start_operator()
        return True
