"""`resume`: put an AppWrapper back into its queue."""

from kueue_appwrapper.cli import options, terminal


def resume(
    name: options.Name,
    timeout: options.Timeout = "1m",
    namespace: options.Namespace = "",
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Queue a suspended or deactivated AppWrapper again."""
    from kueue_appwrapper.cli.cluster import in_cluster
    from kueue_appwrapper.client import holds

    seconds = options.seconds_of(timeout)

    try:
        changed = in_cluster(
            kubeconfig, context, lambda c: holds.resume(c, namespace, name, seconds)
        )
    except TimeoutError:
        terminal.fail(f"the operator has not answered after {timeout}: run `resume` again later")
    terminal.say(f"AppWrapper {name} {'is resumed' if changed else 'was not suspended'}")
