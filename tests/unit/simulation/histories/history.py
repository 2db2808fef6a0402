"""A random history: a list of steps that follows from a number alone.

After each step the cluster makes only some moves, so the next can interrupt work in progress.
"""

from contextlib import closing
from dataclasses import dataclass, field, replace
from random import Random

from tests.unit.simulation.histories import cluster, endings, faults, manifests, users
from tests.unit.simulation.histories.scene import NothingToDoError, Scene
from tests.unit.simulation.world import World

_STEPS = (*users.STEPS, *cluster.STEPS, *faults.STEPS)
_ALWAYS = (cluster.all_pods_succeed, cluster.time_passes, endings.all_is_calm)
_OPENINGS = (
    (users.submit,),
    (users.submit, users.submit),
    (users.submit, endings.all_is_calm, cluster.pod_succeeds, cluster.preempt),
    (users.submit, endings.all_is_calm, faults.outage),
    (users.submit, users.submit_follower),
    (users.submit, users.submit_array),
    (users.submit_array, users.submit_follower),
)
_MOVES = (0, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 400, 400, 400)
_LENGTH = 30


@dataclass(frozen=True)
class Recipe:
    """What histories are made of. By default, each has a random half of all the steps."""

    mode: str = "external"
    crashes_after_each_write: bool = False
    opening: tuple = ()
    steps: tuple = ()
    kinds: tuple = manifests.KINDS
    settings: dict = field(default_factory=dict)
    """Annotations for every AppWrapper that `submit` makes."""


_OUTAGES = (faults.outage, faults.outage, faults.watches_lag, faults.requests_fail)
STOPS = Recipe(
    opening=(users.submit, endings.all_is_calm),
    steps=(
        *(cluster.drain, cluster.drain, cluster.preempt, cluster.preempt, cluster.node_dies),
        *(cluster.pod_succeeds, cluster.pod_succeeds, cluster.pod_fails, cluster.controllers_stall),
        *(cluster.drain_follows_an_end, users.delete_pod, users.rerun, users.rerun, *_OUTAGES),
    ),
    settings={"keepProgress": "true"},
)
"""One AppWrapper whose pods are stopped again and again."""
WAITS = Recipe(
    opening=(users.submit, users.submit_array, users.submit_follower),
    steps=(
        *(users.submit_follower, users.submit_again, users.submit_again, users.edit_limit),
        *(users.rerun, users.rerun, users.cancel, users.clean_up, users.toggle_hold),
        *(cluster.pod_succeeds, cluster.pod_fails, *_OUTAGES),
    ),
    kinds=("pod",),
)
"""AppWrappers that wait for each other, while they are rerun, deleted and submitted again."""
RESIZES = Recipe(
    opening=(users.submit, users.submit, endings.all_is_calm),
    steps=(
        *[users.scale] * 9,
        *(cluster.preempt, cluster.preempt, cluster.pod_succeeds, cluster.pod_fails, cluster.drain),
        *(cluster.node_dies, cluster.add_admission_check, cluster.controllers_stall, faults.crash),
        *(users.submit, users.rerun, users.toggle_hold, users.toggle_active, users.cancel),
        *(users.delete_workload, users.delete_pod, *_OUTAGES),
    ),
    kinds=("elastic job", "elastic job", "job", "pod"),
)
"""Elastic Jobs that are resized again and again, beside components of a fixed size."""


@dataclass(frozen=True)
class History:
    recipe: Recipe
    number: int
    steps: tuple
    """Each step with the seed of its choices."""

    @classmethod
    def draw(cls, recipe, number):
        rng = Random(number)
        possible = recipe.steps or rng.sample(_STEPS, len(_STEPS) // 2)
        opening = recipe.opening or rng.choice(_OPENINGS)
        steps = *opening, *rng.choices((*possible, *_ALWAYS), k=_LENGTH)
        steps += endings.finish_everything, endings.delete_everything
        return cls(recipe, number, tuple((step, rng.getrandbits(32)) for step in steps))

    def play(self):
        """Return the World at the end. A failure has the steps that led to it as its note."""
        recipe, story = self.recipe, [f"history {self.number}:"]
        with closing(World(self.number, recipe.crashes_after_each_write, recipe.mode)) as world:
            scene = Scene(world, recipe)
            try:
                for step, seed in self.steps:
                    _take(scene, step, seed, story)
            except AssertionError as failure:
                failure.add_note("\n  ".join(story))
                raise
        return world

    def reduced(self):
        """Return it without the steps that its failure does not need."""
        history, rule = self, self.broken_rule()
        for step in (*reversed(self.steps), *self.steps):
            shorter = replace(history, steps=tuple(s for s in history.steps if s != step))
            if shorter != history and shorter.broken_rule() == rule:
                history = shorter
        return history

    def broken_rule(self):
        try:
            self.play()
        except AssertionError as failure:
            return str(failure).partition(":")[0]
        return None


def _take(scene, step, seed, story):
    world = scene.world
    scene.random, scene.choices = Random(seed), []
    moves, pause = scene.random.choice(_MOVES), scene.random.randint(0, 1)
    world.reseed(seed)
    story.append(f"{world.loop.elapsed:.0f} s: {step.__name__}")
    try:
        step(scene)
    except NothingToDoError:
        story.pop()
        return
    story[-1] += f"({', '.join(scene.choices)}), then {moves} moves"
    if scene.outage:
        scene.outage -= 1
    else:
        world.start_operator()
    world.run(moves)
    world.skip(pause)
    world.check()
