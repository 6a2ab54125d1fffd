# Its entries are the variables that swarm.yaml names. `swarm cluster keys` fills them in, and applying again keeps them.
apiVersion: v1
kind: Secret
metadata:
  name: swarm-keys
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: swarm-supervisor
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: swarm-supervisor
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, delete, list, watch]}
  - {apiGroups: [""], resources: [podtemplates], resourceNames: [swarm-sandbox], verbs: [get]}
  - {apiGroups: [""], resources: [services], resourceNames: [swarm-door], verbs: [get]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [swarm-keys], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: swarm-supervisor
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: swarm-supervisor}
subjects:
  - {kind: ServiceAccount, name: swarm-supervisor}
