# The demo models, through the whole stack: docker compose up --build
# Grafana is at http://localhost:3000. For your own models, see `driftkeel bundle --for compose`.
name: driftkeel

services:
  exporter:
    build: .
    command:
    - demo
    - --listen=0.0.0.0:9794
    - --app-listen=0.0.0.0:9795
    - --token-file=/secrets/token
    - --prometheus-url=http://prometheus:9090
    ports: ["127.0.0.1:9794:9794"]
    volumes: ["token:/secrets:ro"]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    init: true
    restart: unless-stopped
    depends_on:
      prometheus: {condition: service_healthy}
      secrets: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:9794/-/healthy')"]
      <<: &checks {interval: 10s, timeout: 5s, retries: 6, start_period: 30s}

  prometheus:
    image: &prometheus prom/prometheus:v3.14.0
    command:
    - --config.file=/etc/prometheus/prometheus.yml
    - --storage.tsdb.path=/prometheus
    - --storage.tsdb.retention.time=90d
    - --web.external-url=http://localhost:9090
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    restart: unless-stopped
    depends_on:
      backfill: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:9090/-/ready"]
      <<: *checks

  alertmanager:
    image: &alertmanager prom/alertmanager:v0.34.0
    entrypoint: [sh, /etc/alertmanager/start.sh]
    command:
    - --storage.path=/alertmanager
    - --web.external-url=http://localhost:9093
    - --cluster.listen-address=
    environment:
      # Set it in a file called .env beside this one, and pages go to Slack too.
      SLACK_WEBHOOK_URL: ${SLACK_WEBHOOK_URL:-}
    ports: ["127.0.0.1:9093:9093"]
    volumes: ["./alertmanager:/etc/alertmanager:ro", "alertmanager:/alertmanager", "token:/secrets:ro"]
    restart: unless-stopped
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:9093/-/ready"]
      <<: *checks

  grafana:
    image: grafana/grafana:13.3.0
    # Anyone on this machine may look, and there is no account to log in to.
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/driftkeel-fleet.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
    - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
    - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
    - ./grafana/dashboards:/etc/grafana/dashboards:ro
    - grafana:/var/lib/grafana
    restart: unless-stopped
    healthcheck:
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:3000/api/health"]
      <<: *checks

  # Runs once at each start, and leaves the token where only the exporter and Alertmanager can read it.
  secrets:
    image: *alertmanager
    entrypoint: [sh, /share-secrets.sh, /given, /secrets]
    user: "0:0"
    network_mode: none
    volumes: ["./alertmanager/share-secrets.sh:/share-secrets.sh:ro", "token:/secrets"]

  # These two run once, before Prometheus first starts, so that the dashboards open with history to show.
  history:
    build: .
    entrypoint: [sh, -c, "test -e /data/history.om || driftkeel demo --backfill /data/history.om"]
    volumes: ["history:/data"]

  backfill:
    image: *prometheus
    entrypoint:
    - sh
    - -c
    - test -e /prometheus/wal || promtool tsdb create-blocks-from openmetrics -q /data/history.om /prometheus
    volumes: ["history:/data:ro", "prometheus:/prometheus"]
    depends_on:
      history: {condition: service_completed_successfully}

volumes:
  token:
  history:
  prometheus:
  alertmanager:
  grafana:
