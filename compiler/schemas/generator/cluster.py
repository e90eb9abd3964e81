"""A throw-away kube-apiserver on loopback, with a webhook that shows objects as admission sees them."""

import base64
import contextlib
import http.client
import json
import secrets
import socket
import ssl
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = Any
BUILTIN_PLUGINS = (
    "ServiceAccount,DefaultTolerationSeconds,Priority,TaintNodesByCondition,"
    "StorageObjectInUseProtection,RuntimeClass,PodSecurity,LimitRanger"
)
USUAL_FEATURES = (
    "--feature-gates=MutatingAdmissionPolicy=true --runtime-config=admissionregistration.k8s.io/v1beta1=true"
)
ALL_FEATURES = "--feature-gates=AllAlpha=true,AllBeta=true --runtime-config=api/all=true"


class Cluster:
    def __init__(self, port: int, token: str, authority: Path, seen: list[Json]) -> None:
        self.token, self.seen = token, seen
        context = ssl.create_default_context(cafile=authority)
        self.connection = http.client.HTTPSConnection("127.0.0.1", port, context=context)

    def request(self, method: str, path: str, body: Json = None) -> tuple[int, Json]:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        try:
            self.connection.request(method, path, None if body is None else json.dumps(body), headers)
            response = self.connection.getresponse()
            text = response.read()
        except (OSError, http.client.HTTPException) as error:
            self.connection.close()
            return 0, str(error)
        return response.status, json.loads(text) if text.startswith(b"{") else text.decode()

    def admitted(self, path: str, body: Json) -> Json:
        """The object after defaulting and before validation, or None if it got no further than decoding."""
        self.seen.clear()
        self.request("POST", f"{path}?dryRun=All", body)
        return self.seen[-1] if self.seen else None


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])


def start_webhook(certificate: Path, key: Path, seen: list[Json]) -> int:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = review.pop("request")
            if request.get("dryRun"):
                seen.append(request["object"])
            body = json.dumps({**review, "response": {"uid": request["uid"], "allowed": True}}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: Any) -> None:
            pass

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_port


def register_webhook(cluster: Cluster, port: int, certificate: Path) -> None:
    every = ["*"]
    webhook = {
        "name": "probe.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "matchPolicy": "Exact",
        "rules": [{"apiGroups": every, "apiVersions": every, "resources": ["*/*"], "operations": ["CREATE", "UPDATE"]}],
        "clientConfig": {
            "url": f"https://127.0.0.1:{port}/",
            "caBundle": base64.b64encode(certificate.read_bytes()).decode(),
        },
    }
    path = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
    cluster.request("POST", path, {"metadata": {"name": "probe"}, "webhooks": [webhook]})
    for _ in range(100):
        if cluster.admitted("/api/v1/namespaces/default/configmaps", {"metadata": {"name": "probe"}}):
            return
        time.sleep(0.1)
    raise RuntimeError("the webhook was never called")


@contextlib.contextmanager
def running(assets: Path, features: str = USUAL_FEATURES) -> Iterator[Cluster]:
    """Starts etcd and kube-apiserver from that folder, and stops them afterwards."""
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder, token = Path(name), secrets.token_hex(16)
        etcd, peer, port = free_port(), free_port(), free_port()
        (folder / "tokens").write_text(f'{token},admin,1,"system:masters"\n')
        commands = [
            (
                f"etcd --data-dir=etcd --unsafe-no-fsync --listen-client-urls=http://127.0.0.1:{etcd} "
                f"--advertise-client-urls=http://127.0.0.1:{etcd} --listen-peer-urls=http://127.0.0.1:{peer}"
            ),
            (
                f"kube-apiserver --etcd-servers=http://127.0.0.1:{etcd} --secure-port={port} "
                "--tls-cert-file=cert.pem --tls-private-key-file=key.pem "
                "--bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none "
                "--token-auth-file=tokens --authorization-mode=RBAC --allow-privileged=true "
                "--service-cluster-ip-range=10.0.0.0/16 --service-account-issuer=https://127.0.0.1 "
                "--service-account-key-file=key.pem --service-account-signing-key-file=key.pem "
                f"{features} --disable-admission-plugins={BUILTIN_PLUGINS}"
            ),
        ]
        certify = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=probe"
        subprocess.run(
            [*certify.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=folder, check=True, capture_output=True
        )
        for command in commands:
            program, *arguments = command.split()
            process = subprocess.Popen([assets / program, *arguments], cwd=folder, stderr=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.kill)
        seen: list[Json] = []
        cluster = Cluster(port, token, folder / "cert.pem", seen)
        for _ in range(600):
            if all(cluster.request("GET", path)[0] == 200 for path in ("/readyz", "/api/v1/namespaces/default")):
                break
            time.sleep(0.1)
        register_webhook(cluster, start_webhook(folder / "cert.pem", folder / "key.pem", seen), folder / "cert.pem")
        yield cluster
