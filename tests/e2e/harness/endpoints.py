"""Requests to the ports of a sandbox's operator."""

import http.client
import ssl

import yaml


def get(box, port, path, token=None, *, secure=False):
    link = http.client.HTTPConnection(box.address(port), timeout=30)
    if secure:
        tls = ssl.create_default_context()
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        link = http.client.HTTPSConnection(box.address(port), timeout=30, context=tls)
    try:
        link.request("GET", path, headers={"Authorization": f"Bearer {token}"} if token else {})
        reply = link.getresponse()
        return reply.status, reply.read().decode()
    finally:
        link.close()


def scrape(box, operator="operator"):
    admin = yaml.safe_load(box.kubeconfig.read_text())["users"][0]["user"]["token"]
    return get(box, f"{operator}-metrics", "/metrics", admin, secure=True)[1]
