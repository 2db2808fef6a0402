"""Adds `hydra/launcher=submitit_appwrapper`. The wheel has this file in `hydra_plugins`."""

from contextlib import suppress
from dataclasses import asdict
from typing import Any

# Hydra imports this in every program, also where its launcher for submitit is not installed.
with suppress(ImportError):
    from hydra.core.config_store import ConfigStore
    from hydra_plugins.hydra_submitit_launcher import config, submitit_launcher

    class AppWrapperLauncher(submitit_launcher.BaseSubmititLauncher):  # type: ignore[misc]
        _EXECUTOR = "appwrapper"

        def __reduce__(self) -> tuple[Any, ...]:
            # The pods then need only Hydra's own launcher, and not this package.
            return submitit_launcher.SlurmLauncher, (), vars(self)

    _UNSET = "image", "queue", "volumes", "array_parallelism", "signal_delay_s", "setup"
    _OURS = {"_target_": f"{__name__}.AppWrapperLauncher", "max_num_timeout": 0}
    ConfigStore.instance().store(
        group="hydra/launcher",
        name="submitit_appwrapper",
        node=asdict(config.BaseQueueConf()) | dict.fromkeys(_UNSET) | _OURS,
        provider="kueue-appwrapper",
    )
