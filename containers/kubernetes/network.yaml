# A run takes one port. So does each `swarm doctor`, `shell` or `rehearse` beside it.
apiVersion: v1
kind: Service
metadata:
  name: swarm-door
spec:
  selector: {app.kubernetes.io/component: supervisor}
  publishNotReadyAddresses: true  # a supervisor that is being evicted still saves the agents' work
  ports:
    - {name: door-0, port: 7700}
    - {name: door-1, port: 7701}
    - {name: door-2, port: 7702}
    - {name: door-3, port: 7703}
---
# Sandboxes reach the door and nothing else, not even DNS. Nothing reaches them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: swarm-sandbox
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: sandbox}
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: supervisor}
      ports: [{port: 7700}, {port: 7701}, {port: 7702}, {port: 7703}]
---
# No ports are named here: the supervisor checks the policy above by having each sandbox try one that is not the door.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: swarm-supervisor
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: supervisor}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: sandbox}
