{# Every object gets its namespace and the common labels afterwards. #}
{% for shard in range(deployment.shards) %}
{% set name = deployment.name("driftkeel", shard) %}
{% set selector = {"app.kubernetes.io/name": "driftkeel", "app.kubernetes.io/instance": name} %}
{% set selector = dict(selector, shard=shard | string) if deployment.shards > 1 else selector %}
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ name }} }
spec:
  # One process owns a shard's state, so the old pod must end before the new one starts.
  replicas: 1
  strategy: {type: Recreate}
  selector: {matchLabels: {{ selector | json }} }
  template:
    metadata: {labels: {{ selector | json }} }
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
        image: {{ deployment.image | json }}
        args: {{ deployment.serve_words(config_folder / "driftkeel.yml", shard) | json }}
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
        - {name: config, mountPath: {{ config_folder | json }}, readOnly: true}
        - {name: state, mountPath: {{ state_dir | json }} }
        - {name: tmp, mountPath: /tmp}
      volumes:
      - name: config
        projected:
          sources:
          - configMap: {name: driftkeel-config}
          - secret: {name: driftkeel-token, items: [{key: token, path: {{ token_file | json }} }]}
      - {name: state, persistentVolumeClaim: {claimName: {{ name }} }}
      - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: {{ name }} }
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: {{ name }}, labels: {{ selector | json }} }
spec:
  selector: {{ selector | json }}
  # One slow model keeps the pod unready, and the other models' alerts must still reach it.
  publishNotReadyAddresses: true
  ports:
  - {name: http, port: 9794, targetPort: http}
---
{% endfor %}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {name: driftkeel}
spec:
  selector: {matchLabels: {app.kubernetes.io/name: driftkeel}}
  jobLabel: app.kubernetes.io/name
  targetLabels: [shard]
  endpoints:
  - {port: http, interval: 15s, honorLabels: true}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {name: driftkeel}
spec:
  groups: {{ rule_groups | json }}
{% for path, text in dashboards.items() %}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ path.stem }}, labels: {grafana_dashboard: "1"}}
data:
  {{ path.name }}: {{ text | json }}
{% endfor %}
