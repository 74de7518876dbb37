# A worker on each node that has the label redline/gpu-host=true. See docs/deploy.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: redline-worker
data:
  TEMPORAL_ADDRESS: temporal-frontend.temporal:7233
  TEMPORAL_NAMESPACE: default
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: redline-worker
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: redline-worker }
  # Replacing a pod interrupts its trials, so the operator chooses when.
  updateStrategy: { type: OnDelete }
  template:
    metadata:
      labels: { app.kubernetes.io/name: redline-worker }
      annotations:
        prometheus.io/scrape: 'true'
        prometheus.io/port: '9464'
    spec:
      nodeSelector: { redline/gpu-host: 'true' }
      tolerations:
        - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
      # Studies run programs in this pod. They get no access to the Kubernetes API.
      automountServiceAccountToken: false
      # Service variables such as VLLM_PORT would reach the engines.
      enableServiceLinks: false
      # The pause container is then process 1, and reaps what engines leave behind.
      shareProcessNamespace: true
      terminationGracePeriodSeconds: 60
      containers:
        - name: worker
          # The Dockerfile's gpu-host target, wherever you have pushed it.
          image: redline-vllm:0.1.0
          args:
            - worker
            - --role=host
            # A pod's own name changes. The node's stays, as the logs and finished probes on its disk do.
            - --name=$(NODE_NAME)
            - --store=/var/lib/redline
            - --metrics=0.0.0.0:9464
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: { fieldPath: spec.nodeName }
            - { name: REDLINE_LOCK_DIR, value: /run/lock/redline }
          envFrom:
            - configMapRef: { name: redline-worker }
            # TEMPORAL_API_KEY, TEMPORAL_TLS_*_DATA, and what specs take with from_env.
            - secretRef: { name: redline-worker, optional: true }
          ports:
            - { name: metrics, containerPort: 9464 }
          resources:
            limits: { nvidia.com/gpu: 8 }
          securityContext: { allowPrivilegeEscalation: false }
          volumeMounts:
            - { name: state, mountPath: /var/lib/redline }
            - { name: locks, mountPath: /run/lock/redline }
            - { name: data, mountPath: /data, readOnly: true }
            - { name: shared-memory, mountPath: /dev/shm }
      volumes:
        - name: state
          hostPath: { path: /var/lib/redline-worker, type: DirectoryOrCreate }
        - name: locks
          hostPath: { path: /run/lock/redline, type: DirectoryOrCreate }
        # Models and traces, at the same paths on every host.
        - name: data
          persistentVolumeClaim: { claimName: redline-data, readOnly: true }
        # Tensor parallelism needs more than a container's default.
        - name: shared-memory
          emptyDir: { medium: Memory }
