"""The config's JSON Schema, for editors and CI."""

from typing import Any

from driftkeel.config.root import Config

_FROM_ENVIRONMENT = {"type": "string", "pattern": r"\$\{"}


def config_schema() -> dict[str, Any]:
    """It checks keys and kinds of value. Whether a model is complete depends on `defaults`, and `check` tells that."""
    schema: dict[str, Any] = _as_written(Config.model_json_schema())
    schema["properties"]["defaults"] = {"$ref": "#/$defs/Model"}
    models = schema["properties"]["models"]
    models["additionalProperties"] = {"anyOf": [models["additionalProperties"], {"type": "null"}]}
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "driftkeel config"}
    return head | schema | {"anyOf": [{"required": ["models"]}, {"required": ["discover"]}]}


def _as_written(node: Any) -> Any:
    """The schema of what users write: any key may come from `defaults`, and any number from the environment."""
    if isinstance(node, list):
        return [_as_written(item) for item in node]
    if not isinstance(node, dict):
        return node
    # Defaults go too, since they are in seconds and users write durations.
    kept = {key: value for key, value in node.items() if key not in ("required", "default", "title", "properties")}
    schema = {"anyOf" if key == "oneOf" else key: _as_written(value) for key, value in kept.items()}
    if "properties" in node:
        schema["properties"] = {name: _as_written(value) for name, value in node["properties"].items()}
    if schema.get("format") == "password":
        return {"type": ["string", "number", "boolean"]}
    return {"anyOf": [schema, _FROM_ENVIRONMENT]} if schema.get("type") in ("number", "integer", "boolean") else schema
