"""The variables that send package tools through the door, and have them trust it."""

from __future__ import annotations

import os

from orchestrator.inside.workspace import own_file, read, write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SYSTEM_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem")
_BUNDLE_VARIABLES = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"),
    *("CARGO_HTTP_CAINFO", "NODE_EXTRA_CA_CERTS"),
)


def environment(token: str, surroundings: dict[str, Any]) -> dict[str, str]:
    proxy = os.environ["SWARM_DOOR"].replace("://", f"://swarm:{token}@")
    found = {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": "127.0.0.1,localhost,::1"}
    found |= {name.upper(): value for name, value in found.items()}
    if os.environ.get("SWARM_ISOLATED"):
        found |= _for_java(token)
    if surroundings["certificates"]:
        system = next(filter(None, map(read, (os.environ.get("SSL_CERT_FILE", ""), *_SYSTEM_BUNDLES))), "")
        write(own_file("certificates.pem"), f"{system}\n{surroundings['certificates']}")
        found |= dict.fromkeys(_BUNDLE_VARIABLES, own_file("certificates.pem"))
    # Manifests often name a private repository by SSH, which cannot pass the door.
    rewrites = [(host, form) for host in surroundings["git_hosts"] for form in (f"git@{host}:", f"ssh://git@{host}/")]
    for number, (host, form) in enumerate(rewrites):
        found |= {f"GIT_CONFIG_KEY_{number}": f"url.https://{host}/.insteadOf", f"GIT_CONFIG_VALUE_{number}": form}
    return found | ({"GIT_CONFIG_COUNT": str(len(rewrites))} if rewrites else {})


def _for_java(token: str) -> dict[str, str]:
    """Java reads no proxy variables. Gradle takes properties, and Maven a file that the set-up has to link to."""
    host, _, port = os.environ["SWARM_DOOR"].partition("://")[2].rpartition(":")
    proxy = {"Host": host, "Port": port, "User": "swarm", "Password": token}
    options = [f"-D{scheme}.proxy{key}={value}" for scheme in ("http", "https") for key, value in proxy.items()]
    options += ["-Djdk.http.auth.tunneling.disabledSchemes=", os.environ.get("GRADLE_OPTS", "")]
    fields = f"<protocol>https</protocol><host>{host}</host><port>{port}</port>"
    fields += "<username>swarm</username><password>${env.SWARM_PROXY_PASSWORD}</password>"
    write(settings := own_file("maven.xml"), f"<settings><proxies><proxy>{fields}</proxy></proxies></settings>")
    return {"GRADLE_OPTS": " ".join(options), "SWARM_MAVEN_SETTINGS": settings, "SWARM_PROXY_PASSWORD": token}
