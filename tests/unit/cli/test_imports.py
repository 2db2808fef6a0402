"""A command for one job imports only what it uses, because imports are most of its time."""

import os
import subprocess
import sys

import pytest

from kueue_appwrapper.api.reasons import EXCEEDS_MAX_QUOTA
from tests.builders import wrapper
from tests.unit.client.stand_in import serving, stored

PROGRAM = """
import atexit, os, sys
from kueue_appwrapper.cli.main import main

@atexit.register
def tell():
    from aiohttp.connector import _SSL_CONTEXT_VERIFIED as unused
    print(unused.cert_store_stats()["x509"], os.environ.get("SSL_CERT_FILE"), *sys.modules)

main()
"""
PLANNING = {"kinds", "plan.build", "validation", "wrap.submission"}
NEEDLESS = {
    "list": {"lifecycle", "client.submitting", *PLANNING},
    "logs w --tail=0": {"lifecycle", "api.config", "diagnosis.summary", *PLANNING},
    "explain w": {"client.queue_reading", "diagnosis.starts.replay", "wrap.submission"},
    "submit --image=x -- true": {"lifecycle", "diagnosis.summary", "client.rerunning"},
}


NEVER_FITS = {
    "type": "QuotaReserved",
    "status": "False",
    "reason": EXCEEDS_MAX_QUOTA,
    "message": "",
    "lastTransitionTime": "2026-01-01T00:00:00Z",
}


@pytest.mark.parametrize(("line", "needless"), NEEDLESS.items(), ids=NEEDLESS)
def test_a_command_loads_only_what_it_uses(tmp_path, line, needless):
    too_large = stored(wrapper("too-large"), "Suspended")
    too_large["status"]["conditions"] = [NEVER_FITS]
    with serving(tmp_path, [stored(wrapper("w"), "Running"), too_large]) as kubeconfig:
        command = [sys.executable, "-c", PROGRAM, *line.split()]
        environment = os.environ | {"KUBECONFIG": str(kubeconfig)}
        ran = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=120)

    assert ran.returncode == 0, ran.stderr
    certificates, variable, *modules = ran.stdout.splitlines()[-1].split()
    ours = {name.removeprefix("kueue_appwrapper.") for name in modules}
    assert (ours & {"client.public", *needless}, certificates) == ({"client.public"}, "0")
    assert variable == str(os.environ.get("SSL_CERT_FILE"))
