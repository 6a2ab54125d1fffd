"""What kube-proxy and a network plugin would do, as firewall rules inside each test Pod's own network namespace."""

import secrets
import subprocess
import threading

LABEL = "swarm.test-cluster"


def selects(selector, pod):
    return selector.items() <= pod["metadata"].get("labels", {}).items()


def rules_for(pod, addresses, services, policies):
    """`addresses` pairs each Pod of its namespace with its address. Only pod selectors and ports are understood."""
    lines = ["*nat"]
    for spec in (service["spec"] for service in services):
        for address in (address for other, address in addresses if selects(spec["selector"], other)):
            for port in spec["ports"]:
                target = f"{address}:{port['targetPort']}"
                lines.append(f"-A OUTPUT -d {spec['clusterIP']} -p tcp --dport {port['port']} -j DNAT --to {target}")
    lines += ["COMMIT", "*filter"]
    mine = [policy["spec"] for policy in policies if selects(policy["spec"]["podSelector"].get("matchLabels", {}), pod)]
    for kind, chain, side, flag in (("Ingress", "INPUT -i", "from", "-s"), ("Egress", "OUTPUT -o", "to", "-d")):
        if not (applying := [policy for policy in mine if kind in policy["policyTypes"]]):
            continue
        lines.append(f"-A {chain} eth0 -m conntrack --ctstate ESTABLISHED -j ACCEPT")
        for rule in (rule for policy in applying for rule in policy.get(kind.lower(), ())):
            peers = [
                a for other, a in addresses if any(selects(p["podSelector"]["matchLabels"], other) for p in rule[side])
            ]
            ports = [f"-p tcp --dport {port['port']}" for port in rule.get("ports", ())] or [""]
            lines += [f"-A {chain} eth0 {flag} {peer} {port} -j ACCEPT" for peer in peers for port in ports]
        lines.append(f"-A {chain} eth0 -j DROP")
    return "\n".join([*lines, "COMMIT", ""])


class Network:
    """A Docker network of its own, with no way out. This machine is on it, at `gateway`."""

    def __init__(self, client):
        self.labels = {LABEL: secrets.token_hex(4)}
        self.bridge = client.networks.create(f"swarm-test-{self.labels[LABEL]}", internal=True, labels=self.labels)
        self.gateway = self.bridge.attrs["IPAM"]["Config"][0]["Gateway"]
        self.enforces_policies = True
        self._members, self._applied, self._cut, self._turn = {}, {}, set(), threading.RLock()

    def join(self, plane, pod, address, pid):
        if pid:
            _enter(pid, "ip", "route", "replace", "10.96.0.0/24", "dev", "eth0")
        with self._turn:
            self._members[pod["metadata"]["uid"]] = (pod, address, pid)
            namespace = pod["metadata"]["namespace"]
            services = plane.call("GET", f"/api/v1/namespaces/{namespace}/services")["items"]
            policies = plane.call("GET", f"/apis/networking.k8s.io/v1/namespaces/{namespace}/networkpolicies")["items"]
            peers = {uid: m for uid, m in self._members.items() if m[0]["metadata"]["namespace"] == namespace}
            addresses = [(other, address) for other, address, _ in peers.values()]
            for uid, (other, _, _) in peers.items():
                self._apply(uid, rules_for(other, addresses, services, policies if self.enforces_policies else ()))

    def leave(self, uid):
        with self._turn:
            self._members.pop(uid, None)

    def cut_off(self, uid):
        with self._turn:
            self._apply(uid, "*filter\n-A INPUT -i eth0 -j DROP\n-A OUTPUT -o eth0 -j DROP\nCOMMIT\n")
            self._cut.add(uid)

    def _apply(self, uid, rules):
        if (pid := self._members[uid][2]) and uid not in self._cut and self._applied.get(uid) != rules:
            _enter(pid, "iptables-restore", input=rules)
            self._applied[uid] = rules


def _enter(pid, *command, input=None):
    subprocess.run(["nsenter", f"--net=/proc/{pid}/ns/net", *command], input=input, text=True, check=True)
