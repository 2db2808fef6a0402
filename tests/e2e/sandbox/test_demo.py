"""`make demo` shows every step, and cleans up."""

import os
import re
import subprocess
import sys


def test_the_demo_runs_waits_and_preempts(tmp_path):
    line = [sys.executable, "-m", "kueue_appwrapper", "sandbox", "demo"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    demo = subprocess.run(line, env=environment, capture_output=True, text=True)
    assert demo.returncode == 0, demo.stdout + demo.stderr

    story = ["train +Running", "evaluate +Suspended.*quota", "urgent +Running", "train +Succeeded"]
    assert re.search("(?s)" + ".*".join(story), demo.stdout), demo.stdout
    if "the demo's pods are simulated" not in demo.stderr:
        resumed = r"(?s)train +\| got SIGTERM, and saved step (\d+).*attempt 2 starts at step \1\n"
        assert re.search(resumed + r".*train +\| finished", demo.stdout), demo.stdout
    assert list(tmp_path.iterdir()) == []
