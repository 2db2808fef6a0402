"""Keeps a command's whole log on a volume claim."""

from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Annotated

from kueue_appwrapper.k8s.manifest import Manifest, dig, maps_at
from kueue_appwrapper.k8s.names import is_object_name
from kueue_appwrapper.wrap.edits import Edits, literal
from kueue_appwrapper.wrap.flags import Flag, OptionError

_VOLUME, _MOUNT = "appwrapper-output", "/appwrapper-output"
# The shell stays the first process, because that one's end would kill tee with lines unwritten.
# A shell starts a background command with INT and QUIT ignored, which GNU's env can undo.
# A daemon that the command leaves behind holds the pipe open, so the wait for tee is bounded.
_TEE = r"""signals="HUP INT QUIT TERM USR1 USR2" patience=10 folder=$1/$APPWRAPPER_NAME
log=$folder/attempt-$APPWRAPPER_ATTEMPT-rank-${JOB_COMPLETION_INDEX:-0}.log
shift
mkdir -p "$folder" "${TMPDIR:-/tmp}" && touch "$log" && pipe=`mktemp -d`/log && mkfifo "$pipe" ||
  exit
(trap "" $signals; exec tee -a "$log" <"$pipe") & tee=$!
env --default-signal=INT true 2>/dev/null && set -- env --default-signal=INT,QUIT "$@"
for each in $signals; do trap "again=1; kill -$each \$! 2>/dev/null" $each; done
"$@" >"$pipe" 2>&1 & child=$!
again=1
while [ "$again" ]; do again=; wait $child; code=$?; done
trap "" $signals
(sleep $patience; kill -KILL $tee) >/dev/null 2>&1 & timer=$!
wait $tee 2>/dev/null
kill -KILL $timer 2>/dev/null
exit $code"""
_LAUNCHER = ["sh", "-c", _TEE, "output"]


@dataclass(frozen=True, kw_only=True)
class Output(Edits):
    """Adds the option that keeps the logs."""

    output: Annotated[
        str, Flag("CLAIM:/DIR", "Keep each rank's whole log in this folder of a claim.")
    ] = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        claim, _, folder = self.output.partition(":")
        is_inside = folder.startswith("/") and ".." not in PurePosixPath(folder).parts
        is_plain = folder.isprintable() and ":" not in folder
        if self.output and not (is_object_name(claim) and is_inside and is_plain):
            raise OptionError("output", f"expected CLAIM:/folder, but found {self.output!r}")

    def apply_to_pod(self, spec: Manifest) -> None:
        super().apply_to_pod(spec)
        if not self.output:
            return
        container, (claim, _, folder) = spec["containers"][0], self.output.partition(":")
        # A pod that has one claim as two volumes may never start.
        volumes = maps_at(spec, "volumes")
        same = [v["name"] for v in volumes if dig(v, "persistentVolumeClaim", "claimName") == claim]
        if not same:
            own = {"name": _VOLUME, "persistentVolumeClaim": {"claimName": claim}}
            spec["volumes"] = [*volumes, own]
        mount = {"name": same[0] if same else _VOLUME, "mountPath": _MOUNT}
        container["volumeMounts"] = [*maps_at(container, "volumeMounts"), mount]
        container["command"] = [*_LAUNCHER, literal(_MOUNT + folder), *container["command"]]
