# Every agent's and gate worker's Pod starts from this. Patch in node selectors, tolerations, a runtime class,
# pull secrets or requests. swarm adds the command, the volume, the memory limit and the security settings.
apiVersion: v1
kind: PodTemplate
metadata:
  name: swarm-sandbox
template:
  spec:
    terminationGracePeriodSeconds: 120  # in which an evicted agent's work is rescued. swarm ends the Pod once it is
    containers:
      - name: sandbox
        image: swarm-sandbox
        resources:
          requests: {cpu: 500m, ephemeral-storage: 5Gi}  # and all of `sandbox.memory`, unless you request less
        securityContext:
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
