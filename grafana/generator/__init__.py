"""The source of grafana/dashboards. `python -m grafana.generator` writes the JSON again."""
