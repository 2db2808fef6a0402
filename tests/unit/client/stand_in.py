"""An API server that has some AppWrappers, and no other object."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlparse

from tests.unit.kube.kubeconfigs import write_kubeconfig


def stored(wrapper, phase, version=1):
    own = wrapper["metadata"]
    given = {"namespace": "default", "uid": own["name"], "resourceVersion": str(version)}
    return wrapper | {"metadata": own | given, "status": {"phase": phase}}


@contextmanager
def serving(folder, wrappers, changes=()):
    """Yield its kubeconfig. Each watch gives `changes`, and then nothing more."""
    closing = threading.Event()

    class Answers(BaseHTTPRequestHandler):
        def do_POST(self):
            sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self._answer(200, sent | {"metadata": sent["metadata"] | {"resourceVersion": "1"}})

        def do_GET(self):
            url = urlparse(self.path)
            query, name = dict(parse_qsl(url.query)), url.path.rpartition("/")[2]
            if "watch" in query:
                self._answer(200, *({"type": "MODIFIED", "object": each} for each in changes))
                closing.wait()
            elif name == "version":
                self._answer(200, {"gitVersion": "v1.34.0"})
            elif query:
                self._answer(200, _page(wrappers if name == "appwrappers" else [], query))
            elif found := [each for each in wrappers if each["metadata"]["name"] == name]:
                self._answer(200, *found)
            else:
                self._answer(404, {"reason": "NotFound"})

        def _answer(self, status, *documents):
            self.send_response(status)
            self.end_headers()
            for each in documents:
                line = json.dumps(each, sort_keys=True, separators=(",", ":"))
                self.wfile.write(f"{line}\n".encode())

        def log_message(self, *words):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Answers) as server:
        write_kubeconfig(folder / "kubeconfig", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield folder / "kubeconfig"
        finally:
            closing.set()
            server.shutdown()


def _page(objects, query):
    if selector := query.get("labelSelector"):
        label = tuple(selector.split("="))
        objects = [each for each in objects if label in each["metadata"]["labels"].items()]
    limit = int(query.get("limit", len(objects)))
    more = {"continue": "more"} if objects[limit:] else {}
    return {"items": objects[:limit], "metadata": {"resourceVersion": "1"} | more}
