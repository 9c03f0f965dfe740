# One shard's Kubernetes objects. Each $$name is replaced by a JSON value.
apiVersion: apps/v1
kind: Deployment
metadata: {name: $name}
spec:
  # One process owns a shard's state, so the old pod must end before the new one starts.
  replicas: 1
  strategy: {type: Recreate}
  selector: {matchLabels: $selector}
  template:
    metadata: {labels: $selector}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: driftkeel
        image: $image
        args: $args
        envFrom:
        - secretRef: {name: driftkeel-env, optional: true}
        ports:
        - {name: http, containerPort: 9794}
        livenessProbe:
          httpGet: {path: /-/healthy, port: http}
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet: {path: /-/ready, port: http}
          timeoutSeconds: 5
        resources:
          requests: {cpu: 100m, memory: 256Mi}
          limits: {memory: 2Gi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: config, mountPath: $config_folder, readOnly: true}
        - {name: state, mountPath: $state_dir}
        - {name: tmp, mountPath: /tmp}
      volumes:
      - name: config
        projected:
          sources:
          - configMap: {name: driftkeel-config}
          - secret: {name: driftkeel-token, items: [{key: token, path: $token_file}]}
      - {name: state, persistentVolumeClaim: {claimName: $name}}
      - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: $name}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: $name, labels: $selector}
spec:
  selector: $selector
  # One slow model keeps the pod unready, and the other models' alerts must still reach it.
  publishNotReadyAddresses: true
  ports:
  - {name: http, port: 9794, targetPort: http}
