"""S3 servers on loopback, and a proxy that makes them misbehave."""

import contextlib
import http.client
import json
import os
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import boto3
import botocore

KEYS = {"AWS_ACCESS_KEY_ID": "dummy-key-id", "AWS_SECRET_ACCESS_KEY": "dummy-secret-key"}
# The path of SeaweedFS's `weed`. Without it, the tests use a mock.
SEAWEEDFS = os.environ.get("MATCHRANK_SEAWEEDFS")


def free_ports(count):
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in held]


def seaweedfs(folder, port):
    key, secret = KEYS.values()
    user = {"name": "tests", "credentials": [{"accessKey": key, "secretKey": secret}]}
    (folder / "s3.json").write_text(json.dumps({"identities": [user | {"actions": ["Admin"]}]}))
    ports = [f"{x}.port{kind}" for x in ("master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip([*ports, "s3.port.grpc"], free_ports(7), strict=True)) | {"s3.port": port}
    return [
        *(SEAWEEDFS, "server", f"-dir={folder}", "-s3", f"-s3.config={folder}/s3.json"),
        *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0"),
        *("-volume.max=200", "-master.volumeSizeLimitMB=256"),
        *(f"-{name}={number}" for name, number in ports.items()),
    ]


@contextlib.contextmanager
def s3_server(folder):
    """Yields the server's port, and a client. It has one bucket, `cohorts`."""
    [port] = free_ports(1)
    mock = [sys.executable, "-m", "moto.server", "--host=127.0.0.1", f"--port={port}"]
    command = seaweedfs(folder, port) if SEAWEEDFS else mock
    keys = {name.lower(): value for name, value in KEYS.items()}
    client = boto3.client("s3", "us-east-1", endpoint_url=f"http://127.0.0.1:{port}", **keys)
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(command, stdout=log, stderr=log, cwd=folder)
    try:
        for _ in range(60):
            assert server.poll() is None, (folder / "log").read_text()
            with contextlib.suppress(botocore.exceptions.EndpointConnectionError):
                client.create_bucket(Bucket="cohorts")
                break
            time.sleep(1)
        yield port, client
    finally:
        server.kill()
        server.wait()


class Relay(BaseHTTPRequestHandler):
    def relay(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.command, self.path, self.headers.get("Range")))
        if reply := self.server.meddle(self):
            status, headers, body = reply
            self.send_response_only(status)
            for name, value in headers:
                if name.lower() not in ("transfer-encoding", "connection"):
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def forward(self):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.server.target)) as s3:
            s3.request(self.command, self.path, self.body, dict(self.headers))
            reply = s3.getresponse()
            return reply.status, reply.getheaders(), reply.read()


class Proxy(ThreadingHTTPServer):
    """`meddle` gives each request's reply, or None to hang up."""

    request_queue_size = 128

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), Relay)
        self.target, self.seen, self.meddle = target, [], Relay.forward
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()
