"""One try to hand a request to its target."""

import json
import queue
import threading
from datetime import UTC, datetime
from http import HTTPStatus
from itertools import islice

import requests
from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook

from driftkeel.config.retrain import Login, Retrain
from driftkeel.errors import DataError
from driftkeel.http_client import (
    authorize,
    describe_failure,
    host_of,
    open_session,
    read_secret,
    retry_after,
    was_dropped,
)
from driftkeel.retrain.lifecycle import Answer
from driftkeel.retrain.template import Fields
from driftkeel.store.request import Request

LONGEST_RETRY_AFTER = 6 * 3600.0
# A refusal needs a person to mend something, so quick retries would only add noise.
WAIT_AFTER_REFUSAL = 10.0
LOGIN_BYTES = 2**16


def compose(request: Request, target: Retrain, now: float) -> requests.Request:
    """The call as it goes out, but for the login."""
    assert request.body is not None
    fields = Fields(request.body)
    body = request.body if target.body is None else json.dumps(fields.in_body(target.body))
    headers = {"Content-Type": "application/json", "Idempotency-Key": request.id}
    headers |= {name: fields.in_header(value.get_secret_value()) for name, value in target.headers.items()}
    if path := target.signing_secret_file:
        secret = read_secret(path)
        try:
            signature = Webhook(secret).sign(request.id, datetime.fromtimestamp(now, UTC), body)
        except (ValueError, EmptyWebhookSecretError):
            raise DataError(f"{path}: expected whsec_ and then the key in base64") from None
        headers |= {"webhook-id": request.id, "webhook-timestamp": str(int(now)), "webhook-signature": signature}
    return requests.Request("POST", fields.in_url(target.url.get_secret_value()), headers, data=body.encode())


def deliver(request: Request, target: Retrain, now: float) -> Answer:
    """Only the status counts. The answer's body is never read, so it can neither hang us nor reach a log."""
    # A timeout bounds each wait for a byte, and an answer that trickles would escape it.
    answers = queue.SimpleQueue[Answer]()
    threading.Thread(target=lambda: answers.put(_try(request, target, now)), name="call", daemon=True).start()
    try:
        return answers.get(timeout=(4 if target.login else 2) * target.timeout)
    except queue.Empty:
        return _failure(requests.ReadTimeout(), target)


def _try(request: Request, target: Retrain, now: float) -> Answer:
    try:
        with open_session() as session:
            authorize(session, target)
            # requests would read a redirect's body, however long.
            session.hooks["response"] = [lambda response, **_: response.close() if response.is_redirect else None]
            call = compose(request, target, now)
            if target.login:
                call.headers["Authorization"] = f"Bearer {_log_in(session, target.login, target.timeout)}"
            with _send(session, call, target.timeout) as response:
                return _judge(response, target)
    except DataError as error:
        return Answer(False, str(error))
    except (OSError, ValueError) as error:
        return _failure(error, target)


def _failure(error: Exception, target: Retrain) -> Answer:
    detail = f"{host_of(target.url.get_secret_value())}: {describe_failure(error)}"
    return Answer(False, detail, in_doubt=isinstance(error, requests.ReadTimeout) or was_dropped(error))


def _send(session: requests.Session, call: requests.Request, timeout: float) -> requests.Response:
    """Follow only the redirects that keep the method: the others would turn the request into a GET."""
    prepared = session.prepare_request(call)
    options = session.merge_environment_settings(prepared.url, {}, True, None, None)
    for _ in range(session.max_redirects):
        response = session.send(prepared, timeout=timeout, allow_redirects=False, **options)
        if response.next is None or response.next.method != "POST":
            return response
        prepared = response.next
    raise requests.TooManyRedirects


def _judge(response: requests.Response, target: Retrain) -> Answer:
    status = response.status_code
    detail = f"{host_of(target.url.get_secret_value())} answered {status}"
    if 200 <= status < 300 or status == HTTPStatus.SEE_OTHER or status in target.accept:
        return Answer(True, detail)
    if response.is_redirect:
        detail += "; set retrain.url to the address that it redirects to"
    passing = status >= 500 or status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
    wait = min(retry_after(response) or (0.0 if passing else WAIT_AFTER_REFUSAL), LONGEST_RETRY_AFTER)
    return Answer(False, detail, wait, in_doubt=status == HTTPStatus.GATEWAY_TIMEOUT)


def _log_in(session: requests.Session, login: Login, timeout: float) -> str:
    url = login.url.get_secret_value()
    call = requests.Request(
        "POST", url, json={"username": login.username, "password": read_secret(login.password_file)}
    )
    with _send(session, call, timeout) as response:
        try:
            return str(json.loads(b"".join(islice(response.iter_content(1), LOGIN_BYTES)))["access_token"])
        except (ValueError, LookupError, TypeError, RecursionError):
            raise DataError(
                f"{host_of(url)} answered the login with {response.status_code} and no token; check retrain.login"
            ) from None
