"""`python sabotage.py FAULT run ...` is the operator with one decision broken on purpose."""

import sys
from dataclasses import replace

from kueue_appwrapper.cli.main import main
from kueue_appwrapper.operator.wrappers import reconciler

POISON = "poison"


def release_early():
    """A stopped AppWrapper gives its quota back without waiting for its pods."""
    decide = reconciler.decide

    def blind_to_terminating(seen):
        deployed = [
            replace(
                d,
                live=None if d.live and d.live.deleting else d.live,
                pods=[pod for pod in d.pods if not pod.deleting],
            )
            for d in seen.deployed
        ]
        return decide(replace(seen, deployed=deployed))

    reconciler.decide = blind_to_terminating


def raise_on_poison():
    decide = reconciler.decide

    def raising(seen):
        if seen.wrapper.name.startswith(POISON):
            raise RuntimeError("sabotage")
        return decide(seen)

    reconciler.decide = raising


def start_operator(sandbox, fault):
    operator = sandbox.start_operator(wait=False)
    operator.kill()
    arguments = operator.command[operator.command.index("run") :]
    command = [sys.executable, "-P", __file__, fault.__name__, *arguments]
    operator.define(command, {"TMPDIR": sandbox.private}, sandbox.port("operator-health")).start()


if __name__ == "__main__":
    globals()[sys.argv.pop(1)]()
    main()
