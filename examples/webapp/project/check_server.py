"""The server gives back the list that it was given."""

import threading
from http.server import HTTPServer
from urllib.request import Request, urlopen

from server import Handler

server = HTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
address = f"http://127.0.0.1:{server.server_port}/items"
urlopen(Request(address, b'[{"name": "Hat"}]', method="PUT"))
assert urlopen(address).read() == b'[{"name": "Hat"}]'
