"""Runs the operator and returns its exit code. kopf handles start-up, signals and clean-up."""

import asyncio
import itertools
import logging
from typing import Any, cast

import kopf
import uvloop

from kueue_appwrapper.api.config import ConfigError
from kueue_appwrapper.kube.client import ApiClient, connect
from kueue_appwrapper.kube.errors import ApiError, LoginError
from kueue_appwrapper.kube.lease import LeaseLostError
from kueue_appwrapper.kube.login import Login
from kueue_appwrapper.operator import metrics
from kueue_appwrapper.operator.config_watch import ConfigWatch
from kueue_appwrapper.operator.logs import log_as_json
from kueue_appwrapper.operator.options import Options, StartError
from kueue_appwrapper.operator.replica import Replica

log = logging.getLogger(__name__)


def main(options: Options, log_level: str) -> int:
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


async def _run(options: Options) -> None:
    async with connect(options.kubeconfig, options.context) as client:
        client.on_error = metrics.count_api_error
        namespace = options.namespace or client.login.namespace
        config = ConfigWatch(client, namespace, options.config_file)
        await config.start()
        await _under_kopf(Replica(client, config, options, namespace), client)


async def _under_kopf(replica: Replica, client: ApiClient) -> None:
    """Run the replica under kopf. With no resource handlers, kopf watches and caches nothing."""
    registry, ended, earlier = kopf.OperatorRegistry(), asyncio.Event(), asyncio.all_tasks()
    running: list[asyncio.Task[None]] = []

    @kopf.on.login(registry=registry)
    async def log_in(**_: Any) -> kopf.ConnectionInfo:
        return await _connection_info(client.login)

    @kopf.on.startup(registry=registry)
    async def start(**_: Any) -> None:
        running.append(task := asyncio.create_task(replica.run()))
        task.add_done_callback(lambda _: ended.set())

    @kopf.on.cleanup(registry=registry)
    async def stop(**_: Any) -> None:
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)
        # kopf would wait five seconds for tasks that it has itself left behind.
        for leftover in asyncio.all_tasks() - earlier - {asyncio.current_task()}:
            leftover.cancel()

    settings = kopf.OperatorSettings()
    settings.scanning.disabled = True
    settings.posting.enabled = False
    # kopf still reads discovery once. Nothing needs the answer, so a failure must not be fatal.
    settings.networking.error_backoffs = itertools.repeat(60.0)
    await kopf.operator(
        registry=registry,
        settings=settings,
        # kopf would derive an identity from the user name, and our UID may have none. The identity
        # is used only for peering, which is off.
        identity=cast(Any, "kueue-appwrapper"),
        standalone=True,
        clusterwide=True,
        stop_flag=ended,
    )
    for task in running:
        if not task.cancelled():
            task.result()


async def _connection_info(login: Login) -> kopf.ConnectionInfo:
    scheme, _, token = (await login.authorization() or "").partition(" ")
    configuration = login.configuration
    return kopf.ConnectionInfo(
        server=login.server,
        ca_path=configuration.ssl_ca_cert,
        insecure=not configuration.verify_ssl,
        scheme=scheme or None,
        token=token or None,
        certificate_path=configuration.cert_file,
        private_key_path=configuration.key_file,
        proxy_url=configuration.proxy,
    )
