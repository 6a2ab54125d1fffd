"""A stand-in for a private package index: one package, `cents`, for the user `team` with $INDEX_PASSWORD."""

import base64
import io
import os
import sys
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WHEEL = "cents-1.0-py3-none-any.whl"
FILES = {
    "cents.py": 'def written(cents):\n    return f"{cents / 100:.2f}"\n',
    "cents-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: cents\nVersion: 1.0\n",
    "cents-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
    "cents-1.0.dist-info/RECORD": "",
}


def wheel() -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in FILES.items():
            archive.writestr(name, text)
    return content.getvalue()


class Index(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        login = base64.b64encode(f"team:{os.environ['INDEX_PASSWORD']}".encode()).decode()
        is_known = self.headers["Authorization"] == f"Basic {login}"
        self.send_response(200 if is_known else 401)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        if is_known:
            self.wfile.write(wheel() if self.path.endswith(WHEEL) else f'<a href="/{WHEEL}">{WHEEL}</a>'.encode())


# Not 127.0.0.1, which in a sandbox is the sandbox itself.
server = ThreadingHTTPServer(("127.0.0.2", int(sys.argv[1]) if sys.argv[1:] else 8403), Index)
print(f"http://127.0.0.2:{server.server_port}", flush=True)
server.serve_forever()
