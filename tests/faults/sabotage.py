"""`python sabotage.py FAULT run ...` is the operator with one decision broken on purpose."""

import sys
from dataclasses import replace
from types import SimpleNamespace

from kueue_appwrapper.cli.main import main
from kueue_appwrapper.kube import kopf_watches
from kueue_appwrapper.operator.wrappers import observer, reconciler

POISON = "poison"


def release_early():
    """A stopped AppWrapper gives its quota back without waiting for its pods."""
    decide = reconciler.decide

    def blind_to_terminating(observed):
        deployed = [
            replace(
                d,
                live=None if d.live and d.live.deleting else d.live,
                pods=[pod for pod in d.pods if not pod.deleting],
            )
            for d in observed.deployed
        ]
        return decide(replace(observed, deployed=deployed))

    reconciler.decide = blind_to_terminating


def raise_on_poison():
    """No plan can be made for an AppWrapper with this word in its name, or as a label."""
    review = observer.review

    def raising(wrapper, *rest):
        if wrapper.name.startswith(POISON) or POISON in wrapper.metadata.labels:
            raise RuntimeError("sabotage")
        return review(wrapper, *rest)

    observer.review = raising


def trust_kopf():
    """The caches that kopf feeds never list again unless kopf has reported something."""
    kopf_watches.random = SimpleNamespace(uniform=lambda *_: None)


def start_operator(sandbox, fault, **options):
    operator = sandbox.start_operator(wait=False, **options)
    operator.kill()
    arguments = operator.command[operator.command.index("run") :]
    command = [sys.executable, "-P", __file__, fault.__name__, *arguments]
    operator.define(command, {"TMPDIR": sandbox.private}, sandbox.port("operator-health")).start()
    return operator


if __name__ == "__main__":
    globals()[sys.argv.pop(1)]()
    main()
