"""Runs the operator and returns its exit code. It runs until kopf hears a signal."""

import logging

import uvloop

from kueue_appwrapper.api.config import ConfigError
from kueue_appwrapper.kube.client import connect
from kueue_appwrapper.kube.errors import ApiError, LoginError
from kueue_appwrapper.kube.kopf_watches import FEW_OBJECTS, KopfWatches
from kueue_appwrapper.kube.lease import LeaseLostError
from kueue_appwrapper.operator import metrics
from kueue_appwrapper.operator.config_watch import ConfigWatch
from kueue_appwrapper.operator.logs import log_as_json
from kueue_appwrapper.operator.options import RunOptions, StartError
from kueue_appwrapper.operator.replica import Replica
from kueue_appwrapper.operator.tasks import until_one_ends

log = logging.getLogger(__name__)


def main(options: RunOptions, log_level: str) -> int:
    log_as_json(log_level)
    try:
        uvloop.run(_run(options))
    except KeyboardInterrupt:
        return 130
    except (StartError, ConfigError, LoginError) as problem:
        log.error("cannot start: %s", problem)
    except LeaseLostError as problem:
        log.error("exiting, because the Lease is lost: %s", problem)
    except ApiError as problem:
        log.error("exiting, because a request failed: %s", problem)
    except Exception:
        log.exception("exiting, because a task failed")
    else:
        log.info("stopped")
        return 0
    return 1


async def _run(options: RunOptions) -> None:
    async with connect(options.kubeconfig, options.context) as client:
        client.on_error = metrics.count_api_error
        namespace = options.namespace or client.login.namespace
        config = ConfigWatch(client, namespace, options.config_file)
        await config.start()
        watches = KopfWatches(client, FEW_OBJECTS if options.runs_wrappers else ())
        replica = Replica(client, config, watches, options, namespace)
        await until_one_ends(watches.run(), replica.run())
