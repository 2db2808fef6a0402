"""`resume`: put AppWrappers back into their queues."""

from kueue_appwrapper.cli import options, terminal
from kueue_appwrapper.cli.cluster import Names, connected


def resume(
    login: options.LoginOptions,
    names: Names = None,
    selector: options.Selector = "",
    timeout: options.Timeout = "1m",
    namespace: options.Namespace = "",
) -> None:
    seconds = options.seconds_of(timeout)

    try:
        with connected(login, namespace) as client:
            client.resume(*names or (), selector=selector, timeout=seconds, report=terminal.say)
    except TimeoutError:
        terminal.fail(f"the operator has not answered after {timeout}: run `resume` again later")
