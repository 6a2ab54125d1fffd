"""Serves the page, and keeps the list."""

import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HERE = Path(__file__).parent


class Handler(BaseHTTPRequestHandler):
    items = b"[]"

    def do_GET(self) -> None:
        if self.path == "/items":
            self._send("application/json", Handler.items)
        elif self.path == "/features.js":
            self._send("text/javascript", b"".join(file.read_bytes() for file in sorted(HERE.glob("features/*.js"))))
        else:
            self._send("text/html; charset=utf-8", (HERE / "index.html").read_bytes())

    def do_PUT(self) -> None:
        Handler.items = self.rfile.read(int(self.headers["Content-Length"]))
        self._send("application/json", Handler.items)

    def _send(self, kind: str, content: bytes) -> None:
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(content)


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("PORT", 8000))), Handler)
    print(f"Serving http://127.0.0.1:{server.server_port}/", flush=True)
    server.serve_forever()
