"""`python -m benchmarks [SCENARIO...]`. Each scenario has a sandbox of its own."""

import argparse
import compileall

import kueue_appwrapper
from benchmarks import (
    backlog,
    flood,
    interfaces,
    latency,
    shapes,
    starts,
    tenants,
    throughput,
    wide,
)

SCENARIOS = {
    "latency": latency.run,
    "throughput": throughput.run,
    "least-latency": latency.least,
    "least-throughput": throughput.least,
    "fairness": backlog.fairness,
    "overtaking": backlog.overtaking,
    "flood": flood.run,
    "wide": wide.run,
    "backlog": backlog.run,
    "commands": backlog.commands,
    **interfaces.SCENARIOS,
    **shapes.SCENARIOS,
    "starts": starts.run,
    "memory": tenants.memory,
    "hang": tenants.hang,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
chosen = parser.parse_args().scenarios or list(SCENARIOS)
if unknown := set(chosen) - set(SCENARIOS):
    parser.error(f"no such scenario: {', '.join(sorted(unknown))}")
# An installed package has its bytecode, even where Python is told to write none.
compileall.compile_dir(kueue_appwrapper.__path__[0], quiet=1)
for name in chosen:
    SCENARIOS[name]()
