"""What `rerun` can change in a stored AppWrapper."""

from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Annotated

from kueue_appwrapper.k8s.manifest import Manifest
from kueue_appwrapper.wrap.command import find_script, script_command
from kueue_appwrapper.wrap.edits import literal
from kueue_appwrapper.wrap.flags import Flag, OptionError
from kueue_appwrapper.wrap.supplies import Supplies


@dataclass(frozen=True, kw_only=True)
class Fix(Supplies):
    """The options of `rerun`. The Client reads the script, and fills in the last two fields."""

    script: Annotated[
        str | PurePath | None, Flag("FILE", "A new script, which gets the old one's arguments.")
    ] = None
    script_text: str = field(default="", repr=False)
    sent_as: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.flavor:
            raise OptionError("gpus", "a rerun keeps its flavor: give only a number")

    @property
    def changes_pods(self) -> bool:
        return super().changes_pods or bool(self.script)

    def apply_to_pod(self, spec: Manifest) -> None:
        super().apply_to_pod(spec)
        if not self.script:
            return
        command = spec["containers"][0].get("command") or []
        if (old := find_script(command)) is None:
            raise OptionError("script", "it runs a command: send new files with --code")
        if old.in_code and not self.code:
            raise OptionError("script", "it runs as a part of its folder: send that with --code")
        new = script_command(str(self.script), self.script_text, (), self.sent_as)
        command[old.words] = map(literal, new)
