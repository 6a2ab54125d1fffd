"""What an agent's sandbox and the gate's are both told, so that tests meet the same world in each."""

from orchestrator.door import outbound, package_credentials
from orchestrator.settings import Settings


def sandbox_environment(settings: Settings) -> dict[str, object]:
    sandbox = settings.config.sandbox
    secure = [login.url.host_port_subcomponent for login in settings.logins if login.url.scheme == "https"]
    own = outbound.users_certificates() if sandbox.allow or secure else ""
    return {
        "setup": sandbox.setup,
        "services": {name: service for name, service in sandbox.services.items() if not service.image},
        "certificates": "\n".join(filter(None, [own, package_credentials.certificate() if secure else ""])),
        "git_hosts": list(dict.fromkeys(secure)),
        "without": settings.config.without,
    }
