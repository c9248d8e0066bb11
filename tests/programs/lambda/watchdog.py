"""Stands in for of-watchdog in `http` mode: it listens before its function's own server does."""

import http.server
import os
import pathlib
import socket
import threading
import time
import urllib.parse

upstream_listens = threading.Event()


class Watchdog(http.server.BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path == "/crash":
            os._exit(1)
        if self.path == "/huge":
            body = bytes(5 << 20)
        if self.path == "/secrets":
            files = sorted(pathlib.Path(os.environ["secret_mount_path"]).iterdir())
            body = b"".join(file.name.encode() + b"=" + file.read_bytes() + b";" for file in files)
        self.send_response(201 if upstream_listens.is_set() else 500)
        self.send_header("X-Request", f"{self.command} {self.path}")
        for value in self.headers.get_all("X-Twice", []):
            self.send_header("X-Twice", value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_GET = do_HEAD = do_POST = do_PATCH = answer

    def log_message(self, *_):
        pass


if os.environ.get("exit_at_start"):
    os._exit(3)
parent = os.getppid()
server = http.server.ThreadingHTTPServer(("127.0.0.1", int(os.environ["port"])), Watchdog)
threading.Thread(target=server.serve_forever, daemon=True).start()

time.sleep(0.3)
upstream_listens.set()
port = urllib.parse.urlsplit(os.environ["upstream_url"]).port
upstream = socket.create_server(("127.0.0.1", port))
upstream.settimeout(0.2)
while os.getppid() == parent:
    try:
        upstream.accept()[0].close()
    except TimeoutError:
        pass
