"""`rerun`: run ended AppWrappers again."""

import os
from typing import Annotated

import typer

from kueue_appwrapper.cli import options, terminal
from kueue_appwrapper.cli.cluster import Names, connected
from kueue_appwrapper.diagnosis.wording import counted
from kueue_appwrapper.wrap.arguments import arguments_in
from kueue_appwrapper.wrap.fixes import Fix


def rerun(
    login: options.LoginOptions,
    fix: Fix,
    names: Names = None,
    failed: Annotated[bool, typer.Option("--failed", help="Only what has failed.")] = False,
    downstream: Annotated[
        bool, typer.Option("--downstream", help="Then run all that depends on it again.")
    ] = False,
    namespace: options.Namespace = "",
) -> None:
    """With an option, it also takes one that is waiting."""

    if not names:
        terminal.fail("give the names of AppWrappers or arrays", terminal.MISUSE)
    for name in names[1:]:
        if "." in name and os.path.isfile(name):
            terminal.fail(f"for a new script, say --script {name}", terminal.MISUSE)
    with connected(login, namespace) as client:
        count = client.rerun(*names, failed=failed, downstream=downstream, **arguments_in(fix))
    done = f"{counted(count, 'AppWrapper')} queued again" if count else "nothing has failed"
    terminal.say(f"{', '.join(names)}: {done}")
