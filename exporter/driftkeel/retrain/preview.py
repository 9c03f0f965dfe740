"""A request as it would go out, with its secrets hidden."""

import json
import re
from collections.abc import Collection
from typing import Any

from driftkeel.config.retrain import Retrain
from driftkeel.http_client import host_of
from driftkeel.retrain.delivery import compose
from driftkeel.store.request import Request

HIDDEN = "<hidden>"
_SECRET_KEY = re.compile(r"token|secret|passw|credential|auth|(?<!idempotency[-_])key", re.IGNORECASE)


def preview(request: Request, target: Retrain, secrets: Collection[str], now: float) -> str:
    """`secrets` are the values that the config took from the environment, since any of them may be one."""
    masked = target.model_copy(update={"body": _masked(target.body, secrets)})
    call = compose(request, masked, now)
    hidden = [*target.headers, *(["webhook-signature"] if target.signing_secret_file else [])]
    if target.bearer_token_file or target.basic_auth or target.login:
        hidden.append("Authorization")
    headers = [f"{name}: {value}" for name, value in {**call.headers, **dict.fromkeys(hidden, HIDDEN)}.items()]
    body = json.dumps(json.loads(call.data), indent=2)
    return "\n".join([f"POST {host_of(call.url)}/{HIDDEN}", *headers, "", body])


def _masked(template: Any, secrets: Collection[str]) -> Any:
    if isinstance(template, dict):
        return {key: HIDDEN if _SECRET_KEY.search(key) else _masked(part, secrets) for key, part in template.items()}
    if isinstance(template, list):
        return [_masked(part, secrets) for part in template]
    return (
        HIDDEN if isinstance(template, str) and any(secret and secret in template for secret in secrets) else template
    )
