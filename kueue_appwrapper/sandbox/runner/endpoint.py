"""The port at which the API server reads logs. It is on loopback, and serves no other client."""

import ssl
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from aiohttp import web

from kueue_appwrapper.k8s.times import parse_time
from kueue_appwrapper.sandbox.folder import Folder
from kueue_appwrapper.sandbox.runner.pod import RunningPod

PORT = "kubelet"


@asynccontextmanager
async def serving(
    folder: Folder, find: Callable[[tuple[str, str]], RunningPod | None]
) -> AsyncIterator[None]:
    certificate, key = (folder.private / "apiserver" / name for name in ("tls.crt", "tls.key"))
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=folder.private / "ca.crt")
    tls.load_cert_chain(certificate, key)
    tls.verify_mode = ssl.CERT_REQUIRED
    api_server = ssl.PEM_cert_to_DER_cert(certificate.read_text())

    async def answer(request: web.BaseRequest) -> web.StreamResponse:
        connection = request.get_extra_info("ssl_object")
        if not connection or connection.getpeercert(binary_form=True) != api_server:
            raise web.HTTPForbidden(text="only the API server may ask")
        match request.path.split("/")[1:]:
            case ["containerLogs", namespace, name, container]:
                return await _send_log(request, find((namespace, name)), container)
        raise web.HTTPBadRequest(
            text="the sandbox serves logs, but no exec, attach or port-forward"
        )

    server = web.ServerRunner(web.Server(answer, access_log=None, handler_cancellation=True))
    await server.setup()
    try:
        await web.TCPSite(server, "127.0.0.1", folder.port(PORT), ssl_context=tls).start()
        yield
    finally:
        await server.cleanup()


async def _send_log(
    request: web.BaseRequest, pod: RunningPod | None, name: str
) -> web.StreamResponse:
    if not (pod and name in pod.containers):
        raise web.HTTPInternalServerError(text="the sandbox has not run this pod")
    query, container = request.query, pod.containers[name]
    log, where = container.log, f'container "{name}" in pod "{pod.name}"'
    if "previous" in query and not (log := container.previous_log):
        raise web.HTTPBadRequest(text=f"previous terminated {where} not found")
    if not log:
        reason = container.state.get("waiting", {}).get("reason", "")
        raise web.HTTPBadRequest(text=f"{where} is waiting to start: {reason}")
    since = parse_time(query.get("sinceTime")) or 0.0
    parts = log.read(
        follow="follow" in query,
        tail=int(query["tailLines"]) if "tailLines" in query else None,
        since=time.time() - int(query["sinceSeconds"]) if "sinceSeconds" in query else since,
        stamps="timestamps" in query,
    )
    room = int(query.get("limitBytes", 1 << 62))
    response = web.StreamResponse(headers={"Content-Type": "text/plain"})
    with suppress(ConnectionError):
        await response.prepare(request)
        async for part in parts:
            await response.write(part[:room])
            if (room := room - len(part)) <= 0:
                break
    return response
