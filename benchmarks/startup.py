"""How long the commands that need no cluster take, from start to exit.

.venv/bin/python benchmarks/startup.py [RUNS]
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
COMMANDS = {
    "--help": ["--help"],
    "validate": ["validate", f"{EXAMPLES}/job.yaml"],
    "render": ["render", f"{EXAMPLES}/job.yaml"],
    "wrap": ["wrap", f"{EXAMPLES}/training.yaml", "--queue", "user-queue"],
}


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(arguments: list[str]) -> tuple[float, float]:
    """Return elapsed and CPU seconds. On a busy machine, CPU time is the more reliable."""
    started, used = time.perf_counter(), _cpu_seconds()
    command = [sys.executable, "-m", "kueue_appwrapper", *arguments]
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - started, _cpu_seconds() - used


def main(runs: int) -> None:
    print(f"{'command':<10}{'fastest':>9}{'median':>9}{'median CPU':>12}")
    for name, arguments in COMMANDS.items():
        measure(arguments)  # The first run compiles the bytecode.
        elapsed, cpu = zip(*(measure(arguments) for _ in range(runs)), strict=True)
        medians = f"{statistics.median(elapsed):>7.2f} s{statistics.median(cpu):>10.2f} s"
        print(f"{name:<10}{min(elapsed):>7.2f} s{medians}")


if __name__ == "__main__":
    # An installed package has cached bytecode, so cache it even if the environment turns that off.
    with tempfile.TemporaryDirectory() as os.environ["PYTHONPYCACHEPREFIX"]:
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        main(int(sys.argv[1]) if sys.argv[1:] else 10)
