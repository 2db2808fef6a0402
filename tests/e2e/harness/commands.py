"""The command line, pointed at a test's own namespace."""

from tests.commands import run
from tests.e2e.harness.waiting import wait_for


class Commands:
    def __init__(self, kubeconfig, namespace):
        self.flags = ["--kubeconfig", str(kubeconfig), "-n", namespace]

    def __call__(self, *arguments, stdin=None):
        end = arguments.index("--") if "--" in arguments else len(arguments)
        return run(*arguments[:end], *self.flags, *arguments[end:], stdin=stdin)

    def explained(self, name, code, words=""):
        """Waits until `explain` gives this code, and these words in its cause or detail."""

        def check():
            found = self("explain", name, "-o", "json").json
            assert found["code"] == code, found
            assert words in found["cause"] + found["detail"], found
            return found

        return wait_for(check, f"{name} to be explained as {code}")
