{# Without a Prometheus, the router is read from its log, and drift starts a retrain directly. #}
{% macro retrain(model) %}
{% if model in retrain_urls %}
    retrain:
      url: {{ retrain_urls[model] | json }}
      bearer_token_file: {{ token_file | json }}
      trigger: {{ "alertmanager" if prometheus_url else "direct" }}
      cooldown: {{ pace.window // 2 }}s
      min_labels: 1000
{% endif %}
{% endmacro %}
interval: {{ pace.interval }}s
api: {token_file: {{ token_file | json }}}
{% if prometheus_url %}
prometheus: {url: {{ prometheus_url | json }}}
{% endif %}
fleet: {per: {{ pace.window }}s}

models:
  intent-router:
    labels: {team: assistants}
    baseline: {distribution: {{ intents | json }}, version: v1}
{% if prometheus_url %}
    predictions: {counter: {{ counter }}, by: intent}
{% else %}
    predictions: {file: logs/intents/*.csv}
{% endif %}
    window: {{ pace.window }}s
{{ retrain("intent-router") }}
  churn:
    labels: {team: growth}
    baseline: {file: churn.json}
    predictions: {file: logs/churn/*.csv}
    outcomes: {file: logs/cancellations/*.csv, delay: {{ pace.label_delay }}s}
    features: {{ churn_features | json }}
    segments: [region]
    window: {{ pace.window }}s
{{ retrain("churn") }}
  fraud:
    labels: {team: payments}
    baseline: {file: fraud.json}
    predictions: {file: logs/fraud/*.csv}
    features: [amount]
    window: {{ pace.window }}s

  # Its log goes back weeks, so it keeps the default window.
  moderation:
    labels: {team: safety}
    baseline: {distribution: {{ decisions | json }}, version: v4}
    predictions: {file: logs/moderation.csv}
{{ retrain("moderation") }}
