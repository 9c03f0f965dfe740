{# What `bundle --for compose` changes in the shipped project. #}
{# Compose would read a dollar sign as the start of a variable. #}
{% macro literal(value) %}{{ value | json | replace("$", "$$") }}{% endmacro %}
{% macro bind(source, target, read_only) -%}
{type: bind, source: {{ literal(source) }}, target: {{ literal(target) }}, read_only: {{ read_only | json }} }
{%- endmacro %}
{% set folder, state_dir = deployment.config_file.parent, deployment.state_dir %}
# Each runs as this user and sees the config's folder at the same path, so the config works unchanged.
exporters:
{% for shard in range(deployment.shards) %}
  {{ deployment.name("exporter", shard) }}:
    image: {{ deployment.image | json }}
    command: {{ literal(deployment.serve_words(deployment.config_file, deployment.web_file, shard)) }}
    ports: ["127.0.0.1:{{ 9794 + shard }}:9794"]
    user: "{{ user }}"
    environment: {{ (deployment.variables + deployment.library_variables) | unique | list | json }}
    extra_hosts: ["host.docker.internal:host-gateway"]
    volumes:
    {% if state_dir != folder %}
    - {{ bind(folder, folder, true) }}
    {% endif %}
    - {{ bind(state_dir, state_dir, false) }}
    {% for path in elsewhere %}
    - {{ bind(path, path, true) }}
    {% endfor %}
{% endfor %}
# The files alone: their folders may hold other secrets.
given: [{% for name, path in deployment.client_files.items() %}{{ bind(path, "/given/" ~ name, true) }}, {% endfor %}]
