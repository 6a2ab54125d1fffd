# A StatefulSet, because it never starts a second Pod while the first may still be running.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: swarm-supervisor
spec:
  serviceName: swarm-door
  podManagementPolicy: Parallel  # or a Pod that never became ready would not be replaced by a corrected one
  selector:
    matchLabels: {app.kubernetes.io/component: supervisor}
  template:
    metadata:
      labels: {app.kubernetes.io/component: supervisor}
    spec:
      serviceAccountName: swarm-supervisor
      shareProcessNamespace: true  # which gives orphaned processes a parent that reaps them
      terminationGracePeriodSeconds: 300
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: supervisor
          image: swarm-supervisor
          command: [python3, -I, -m, orchestrator.cluster.keeper]
          env:
            - {name: SWARM_POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: SWARM_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
