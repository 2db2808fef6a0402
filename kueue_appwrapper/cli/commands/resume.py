"""`resume`: put a wrapper back into its queue."""

from typing import TYPE_CHECKING

from kueue_appwrapper.cli import options, terminal
from kueue_appwrapper.workload.queues import names_a_queue

if TYPE_CHECKING:
    from kueue_appwrapper.kube.client import Client


def resume(
    name: options.Name,
    timeout: options.Timeout = "1m",
    namespace: options.Namespace = "",
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Queue a suspended or deactivated AppWrapper again."""
    from kueue_appwrapper.api import reasons
    from kueue_appwrapper.api.annotations import HOLD
    from kueue_appwrapper.api.status import ENDED_PHASES, QUOTA_RESERVED
    from kueue_appwrapper.cli.cluster import in_cluster
    from kueue_appwrapper.client.wrappers import change, follow, is_held, read_wrapper, set_hold

    seconds = options.seconds_of(timeout)

    async def release(client: "Client") -> bool:
        wrapper = await read_wrapper(client, namespace, name)
        status, held = wrapper.status, bool(HOLD.read(wrapper.metadata.annotations))
        if status.phase in ENDED_PHASES:
            terminal.fail(f"AppWrapper {name} has {status.phase.lower()}: submit it again")
        if status.reason(QUOTA_RESERVED) == reasons.DEACTIVATED:
            # Kueue may never run that Workload again. Under a hold, the operator deletes it.
            wrapper, held = await set_hold(client, wrapper, True), True
            wrapper = await follow(client, wrapper, is_held, seconds)
        unqueued = not names_a_queue(wrapper)
        by_spec = (
            unqueued and wrapper.spec.suspend and status.reason(QUOTA_RESERVED) != reasons.NO_QUEUE
        )
        if by_spec:
            await change(client, wrapper, {}, spec={"suspend": False})
        if held:
            # Until the operator has noticed, a `suspend` would take the old reason for its own.
            wrapper = await set_hold(client, wrapper, False)
            await follow(client, wrapper, lambda latest: not is_held(latest), seconds)
        return held or by_spec

    try:
        changed = in_cluster(kubeconfig, context, release)
    except TimeoutError:
        terminal.fail(f"the operator has not answered after {timeout}: run `resume` again later")
    terminal.say(f"AppWrapper {name} {'is resumed' if changed else 'was not suspended'}")
