"""Other projects' programs, from conda-forge."""

import subprocess

from kueue_appwrapper.sandbox import toolchain

_PACKAGES = {
    "actionlint": "actionlint",
    "helm": "kubernetes-helm=4",
    "lua": "lua",
    "prometheus": "prometheus",
}


def program(name):
    return toolchain.conda_bin(name, [_PACKAGES[name]], print) / name


def output_of(*line, stdin=None, fails=False, **options):
    """The standard output of a command, or its standard error if it is expected to fail."""
    line = list(map(str, line))
    done = subprocess.run(line, input=stdin, capture_output=True, text=True, **options)
    assert bool(done.returncode) is fails, done.stdout + done.stderr
    return done.stderr if fails else done.stdout


def helm(folder, *words, **options):
    """`folder` takes the place of the user's home."""
    return output_of(program("helm"), *words, env={"HOME": str(folder)}, **options)
