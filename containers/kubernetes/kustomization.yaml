# One deployment serves one repository. `swarm cluster prepare` writes an overlay that names the two images.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: swarm
resources:
  - namespace.yaml
  - access.yaml
  - network.yaml
  - sandbox.yaml
  - supervisor.yaml
