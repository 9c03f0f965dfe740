{# Every object gets its namespace and the common labels afterwards. #}
{% macro items(files) -%}
[{% for file in files %}{key: {{ file.key | json }}, path: {{ file.volume_path | json }} }, {% endfor %}]
{%- endmacro %}
{% macro probe(path) -%}
{% if deployment.needs_client_certificate %}tcpSocket: {port: http}
{%- else %}httpGet: {path: {{ path }}, port: http, scheme: {{ access.scheme | upper }} }{% endif %}
{%- endmacro %}
{% set token = {"credentials": {"name": "driftkeel-token", "key": "token"}} %}
{% for shard in range(deployment.shards) %}
{% set name = deployment.name("driftkeel", shard) %}
{% set selector = {"app.kubernetes.io/name": "driftkeel", "app.kubernetes.io/instance": name} %}
{% set selector = dict(selector, shard=shard | string) if deployment.shards > 1 else selector %}
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ name }} }
spec:
  {% if deployment.needs_volume %}
  # One process owns a shard's state, so the old pod must end before the new one starts.
  replicas: 1
  strategy: {type: Recreate}
  {% else %}
  replicas: 2
  strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
  {% endif %}
  selector: {matchLabels: {{ selector | json }} }
  template:
    metadata: {labels: {{ selector | json }} }
    spec:
      automountServiceAccountToken: {{ pod.uses_service_account | json }}
      enableServiceLinks: false
      {% if not deployment.needs_volume %}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector: {matchLabels: {{ selector | json }} }
      {% endif %}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: driftkeel
        image: {{ deployment.image | json }}
        args: {{ deployment.serve_words(config_file, web_file, shard) | json }}
        {% if deployment.variables %}
        env:
          {% for variable in deployment.variables %}
        - name: {{ variable | json }}
          valueFrom: {secretKeyRef: {name: driftkeel-env, key: {{ variable | json }} } }
          {% endfor %}
        {% endif %}
        envFrom:
        - secretRef: {name: driftkeel-env, optional: true}
        ports:
        - {name: http, containerPort: 9794}
        livenessProbe:
          {{ probe("/-/healthy") }}
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          {{ probe("/-/ready") }}
          timeoutSeconds: 5
        resources:
          requests: {cpu: 100m, memory: 256Mi}
          limits: {memory: 2Gi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: config, mountPath: {{ config_file.parent | json }}, readOnly: true}
        {% for file in pod.projected if file.is_elsewhere %}
        - {name: config, mountPath: {{ file.path | json }}, subPath: {{ file.volume_path | json }}, readOnly: true}
        {% endfor %}
        {% if pod.data_folder %}
        - {name: data, mountPath: {{ pod.data_folder | json }}, readOnly: true}
        {% endif %}
        - {name: state, mountPath: {{ pod.state_dir | json }} }
        - {name: tmp, mountPath: /tmp}
      volumes:
      - name: config
        projected:
          defaultMode: 0440
          # Each file is named, so that a missing one keeps the pod from starting.
          sources:
          {% for map_name, files in config_maps.items() %}
          - configMap: {name: {{ map_name }}, items: {{ items(files) }} }
          {% else %}
          - configMap: {name: driftkeel-config}
          {% endfor %}
          {% if pod.token %}
          - secret: {name: driftkeel-token, items: {{ items([pod.token]) }} }
          {% endif %}
          {% if pod.secrets %}
          - secret: {name: driftkeel-files, items: {{ items(pod.secrets) }} }
          {% endif %}
      {% if pod.data_folder %}
      - {name: data, persistentVolumeClaim: {claimName: driftkeel-data, readOnly: true}}
      {% endif %}
      - {name: tmp, emptyDir: {}}
{% if not deployment.needs_volume %}
      - {name: state, emptyDir: {}}
{% else %}
      - {name: state, persistentVolumeClaim: {claimName: {{ name }} }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: {{ name }} }
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
{% endif %}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: {{ name }} }
spec:
  # A single pod may move, or it would keep its node from being drained.
  maxUnavailable: 1
  selector: {matchLabels: {{ selector | json }} }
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
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: driftkeel}
spec:
  podSelector: {matchLabels: {app.kubernetes.io/name: driftkeel}}
  policyTypes: [Ingress]
  ingress:
  - ports: [{port: 9794, protocol: TCP}]
    from:
    - namespaceSelector: {}
      podSelector: {matchExpressions: [{key: app.kubernetes.io/name, operator: In, values: [prometheus, alertmanager]}]}
    - namespaceSelector: {}
      podSelector: {matchLabels: {driftkeel-client: "true"}}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {name: driftkeel}
spec:
  selector: {matchLabels: {app.kubernetes.io/name: driftkeel}}
  jobLabel: app.kubernetes.io/name
  targetLabels: [shard]
  endpoints:
  - port: http
    interval: 15s
    honorLabels: true
    {% if access.has_tls %}
    scheme: https
    tlsConfig: {{ dict(client_tls, serverName="driftkeel." ~ deployment.namespace ~ ".svc") | json }}
    {% endif %}
    {% if access.reads_need_token %}
    authorization: {{ token | json }}
    {% endif %}
---
apiVersion: monitoring.coreos.com/v1alpha1
kind: AlertmanagerConfig
metadata: {name: driftkeel}
spec:
  inhibitRules: {{ inhibit_rules | json }}
  {% if pod.token %}
  route: {{ route | json }}
  receivers:
    {% for receiver in receivers %}
  - name: {{ receiver }}
    webhookConfigs:
    - url: {{ access.scheme }}://{{ deployment.name("driftkeel", loop.index0) }}.{{ deployment.namespace }}.svc:9794/api/v1/alerts
      sendResolved: false
      httpConfig:
        authorization: {{ token | json }}
        {% if access.has_tls %}
        tlsConfig: {{ dict(client_tls, serverName="driftkeel." ~ deployment.namespace ~ ".svc") | json }}
        {% endif %}
    {% endfor %}
  {% endif %}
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
