"""A real etcd, API server, scheduler and controller manager on loopback, with RBAC and Pod Security on."""

import json
import secrets
import socket
import subprocess
from contextlib import suppress

import requests
import trustme
import yaml

from tests.support.team import wait_for

PROGRAMS = ("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubectl")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class ControlPlane:
    def __init__(self, folder, pods_address):
        """Pods reach the API server at `pods_address`, which the test nodes forward."""
        self.folder, self.port, self._processes = folder, free_port(), {}
        self.url, self._token, self._etcd = f"https://127.0.0.1:{self.port}", secrets.token_hex(16), free_port()
        authority = trustme.CA()
        self.ca, self.certificate = folder / "ca.crt", folder / "server.pem"
        authority.cert_pem.write_to_path(self.ca)
        authority.issue_cert("127.0.0.1", pods_address).private_key_and_cert_chain_pem.write_to_path(self.certificate)
        trustme.CA(key_type=trustme.KeyType.RSA).private_key_pem.write_to_path(folder / "accounts.key")
        (folder / "tokens.csv").write_text(f"{self._token},admin,admin,system:masters\n")
        self.kubeconfig = self.kubeconfig_with(self._token)

    def start(self):
        etcd, peer = f"http://127.0.0.1:{self._etcd}", f"http://127.0.0.1:{free_port()}"
        self._spawn(
            "etcd",
            data_dir=self.folder / "etcd",
            listen_client_urls=etcd,
            advertise_client_urls=etcd,
            listen_peer_urls=peer,
            initial_advertise_peer_urls=peer,
            initial_cluster=f"default={peer}",
        )
        self.start_api_server()
        alone = {"kubeconfig": self.kubeconfig, "leader_elect": "false", "secure_port": 0}
        self._spawn("kube-scheduler", **alone)
        self._spawn(
            "kube-controller-manager",
            root_ca_file=self.ca,
            node_monitor_period="2s",
            node_monitor_grace_period="30s",
            flex_volume_plugin_dir=self.folder / "flex",
            **alone,
        )

    def start_api_server(self):
        self._spawn(
            "kube-apiserver",
            etcd_servers=f"http://127.0.0.1:{self._etcd}",
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            endpoint_reconciler_type="none",
            secure_port=self.port,
            tls_cert_file=self.certificate,
            tls_private_key_file=self.certificate,
            token_auth_file=self.folder / "tokens.csv",
            authorization_mode="RBAC",
            enable_admission_plugins="PodSecurity,OwnerReferencesPermissionEnforcement",
            service_account_issuer="https://cluster.invalid",
            service_account_key_file=self.folder / "accounts.key",
            service_account_signing_key_file=self.folder / "accounts.key",
            service_cluster_ip_range="10.96.0.0/24",
            kubelet_preferred_address_types="InternalIP",
            default_unreachable_toleration_seconds=5,
            # So that `kubectl exec` reaches a test node as the WebSocket that it is, and not as SPDY.
            feature_gates="TranslateStreamCloseWebsocketRequests=false",
        )

        def is_ready():
            assert self._processes["kube-apiserver"].poll() is None, (self.folder / "kube-apiserver.log").read_text()
            with suppress(requests.RequestException):
                return self.request("GET", "/readyz").ok

        wait_for(is_ready, "the API server")

    def kill(self, *programs):
        for program in programs or list(self._processes):
            process = self._processes.pop(program)
            process.kill()
            process.wait()

    def request(self, method, path, body=None, **options):
        kind = "application/strategic-merge-patch+json" if method == "PATCH" else "application/json"
        with requests.Session() as session:
            session.trust_env = False
            headers = {"Authorization": f"Bearer {self._token}", "Content-Type": kind}
            data = None if body is None else json.dumps(body)
            return session.request(method, self.url + path, data=data, headers=headers, verify=self.ca, **options)

    def call(self, method, path, body=None):
        response = self.request(method, path, body, timeout=60)
        response.raise_for_status()
        return response.json()

    def kubectl(self, *arguments, check=True, input=None):
        command = ["kubectl", f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.folder}/cache", *arguments]
        done = subprocess.run(command, input=input, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        assert not check or done.returncode == 0, done.stdout
        return done.stdout.strip()

    def token_of(self, namespace, account):
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        return self.call("POST", path, {"spec": {"expirationSeconds": 7200}})["status"]["token"]

    def kubeconfig_with(self, token):
        file = self.folder / f"kubeconfig-{secrets.token_hex(4)}"
        settings = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": {"server": self.url, "certificate-authority": str(self.ca)}}],
            "users": [{"name": "test", "user": {"token": token}}],
        }
        file.write_text(yaml.safe_dump(settings))
        return file

    def _spawn(self, program, **options):
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        with (self.folder / f"{program}.log").open("ab") as log:
            self._processes[program] = subprocess.Popen([program, *flags], stdout=log, stderr=log, cwd=self.folder)
