"""The logs of many ranks, beside `kubectl logs` with a selector."""

from benchmarks.interfaces.programs import SUBMIT, Shell, compare
from benchmarks.measuring import fresh_sandbox, report, settle, tenant_with
from kueue_appwrapper.api.keys import WRAPPER_LABEL

LINES = 1000


def run(sizes=(26, 256)):
    with fresh_sandbox(run_commands=True, nodes=8) as sandbox:
        for ranks in sizes:
            shell = Shell(sandbox, tenant_with(sandbox, 200).name)
            shell.ours(*SUBMIT, "--name=w", f"--nodes={ranks}", "--cpus=100m", "--", "seq", LINES)
            live = shell.ours("logs", "-f", "w")
            figure = f"{live.seconds:.1f} s, CPU {live.cpu:.2f} s, {live.megabytes:.0f} MB"
            report(f"`logs -f` of {ranks} ranks of {LINES} lines, as they run", figure)
            settle(sandbox.operator, sandbox.process("apiserver"), share=0.1)
            every = (f"--selector={WRAPPER_LABEL}=w", f"--max-log-requests={ranks}", "--tail=-1")
            for flags in (("-f",), ()):
                floor = shell.kubectl("logs", *flags, "--prefix", *every)
                ours = shell.ours("logs", *flags, "w")
                assert {each.output.count("\n") for each in (live, floor, ours)} == {ranks * LINES}
                compare(f"  `{' '.join(('logs', *flags))}`, once they have ended", ours, floor)
