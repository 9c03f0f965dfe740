{# What `bundle --for compose` changes in the shipped project. #}
{# Compose would read a dollar sign as the start of a variable. #}
{% macro literal(value) %}{{ value | json | replace("$", "$$") }}{% endmacro %}
{% macro bind(source, target, read_only) -%}
{type: bind, source: {{ literal(source) }}, target: {{ literal(target) }}, read_only: {{ read_only | json }} }
{%- endmacro %}
{% set folder, state_dir, token_file = deployment.config_file.parent, deployment.state_dir, deployment.token_file %}
# Each runs as this user and sees the config's folder at the same path, so the config works unchanged.
exporters:
{% for shard in range(deployment.shards) %}
  {{ deployment.name("exporter", shard) }}:
    image: {{ deployment.image | json }}
    command: {{ literal(deployment.serve_words(deployment.config_file, shard)) }}
    ports: ["127.0.0.1:{{ 9794 + shard }}:9794"]
    user: "{{ user }}"
    environment: {{ deployment.variables | json }}
    extra_hosts: ["host.docker.internal:host-gateway"]
    volumes:
    {% if state_dir != folder %}
    - {{ bind(folder, folder, true) }}
    {% endif %}
    - {{ bind(state_dir, state_dir, false) }}
    {% if token_file and not token_file.is_relative_to(folder) %}
    - {{ bind(token_file, token_file, true) }}
    {% endif %}
{% endfor %}
# The file alone: its folder may hold other secrets.
token_mounts: [{{ bind(token_file, token, true) if token_file else "" }}]
