"""`rerun`: run an ended AppWrapper again."""

from typing import Annotated

import typer

from kueue_appwrapper.cli import options, terminal
from kueue_appwrapper.cli.cluster import Name, connected
from kueue_appwrapper.diagnosis.wording import counted
from kueue_appwrapper.wrap.edits import Edits


def rerun(
    login: options.LoginOptions,
    edits: Edits,
    name: Name,
    failed: Annotated[bool, typer.Option("--failed", help="Only what has failed.")] = False,
    namespace: options.Namespace = "",
) -> None:
    """With an option, it also takes one that is waiting."""

    with connected(login, namespace) as client:
        count = client.rerun(name, failed=failed, **vars(edits))
    done = f"{counted(count, 'AppWrapper')} queued again" if count else "nothing has failed"
    terminal.say(f"{name}: {done}")
