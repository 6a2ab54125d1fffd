"""`swarm watch --web` for a cluster: the page is served in the Pod, and each connection to it is one `kubectl exec`."""

import socket
import subprocess
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlsplit

from orchestrator.cluster.remote import Remote, keep_in_use
from orchestrator.errors import SetupError


def serve(remote: Remote, port: int, say: Callable[[str], None]) -> int:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise SetupError(
            f"port {port} cannot be used: {error.strerror}. Leave --port out, to get a free one."
        ) from None
    port, pipe = listener.getsockname()[1], subprocess.PIPE
    listener.settimeout(1)
    command = remote.exec_command("tied", "watch", "--web")
    with listener, subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0) as page:
        assert page.stdout
        keep_in_use(page)
        if not (theirs := urlsplit(address := page.stdout.readline().decode()).port):
            return page.wait()
        say(address.replace(f":{theirs}/", f":{port}/") + page.stdout.readline().decode().strip())
        visits: list[subprocess.Popen[bytes]] = []
        with suppress(KeyboardInterrupt):
            while page.poll() is None:
                with suppress(TimeoutError), listener.accept()[0] as browser:
                    way, ends = remote.exec_command("pipe", str(theirs)), browser.fileno()
                    visits.append(subprocess.Popen(way, stdin=ends, stdout=ends, stderr=subprocess.DEVNULL))
                visits = [visit for visit in visits if visit.poll() is None]
        for visit in visits:
            visit.terminate()
        return page.returncode or 0
