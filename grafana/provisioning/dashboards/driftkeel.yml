apiVersion: 1

providers:
- name: driftkeel
  folder: driftkeel
  type: file
  options:
    path: /etc/grafana/dashboards
