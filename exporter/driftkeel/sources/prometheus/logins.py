"""Logins whose credentials expire: Amazon's SigV4, and OAuth2's client credentials."""

import os
import time
from functools import cached_property
from typing import Any
from urllib.parse import quote_plus, urlencode

import requests
import urllib3

from driftkeel.config.http import HttpAccess
from driftkeel.config.prometheus import OAuth2, SigV4
from driftkeel.errors import DataError
from driftkeel.http_client import authorize, describe_failure, host_of, open_session, read_secret

_TOKEN_BYTES = 2**20
# A token is renewed when this share of its life has passed. One that does not say lives an hour.
_RENEWED_AT, _USUAL_LIFE = 0.8, 3600.0


class SigV4Login(requests.auth.AuthBase):
    def __init__(self, settings: SigV4) -> None:
        self._settings = settings

    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        try:
            from botocore.auth import SigV4Auth
            from botocore.awsrequest import AWSRequest
            from botocore.exceptions import BotoCoreError, ClientError
        except ImportError:
            raise DataError("prometheus.sigv4 needs an extra; pip install 'driftkeel[aws]'") from None
        signed = AWSRequest(
            request.method, request.url, {"Content-Type": request.headers["Content-Type"]}, request.body
        )
        try:
            credentials, region = self._identity
            SigV4Auth(credentials.get_frozen_credentials(), "aps", region).add_auth(signed)
        except (BotoCoreError, ClientError) as error:
            raise DataError(f"prometheus.sigv4: AWS gave no credentials ({type(error).__name__})") from None
        request.headers.update(dict(signed.headers))
        return request

    @cached_property
    def _identity(self) -> tuple[Any, str]:
        from botocore.credentials import AssumeRoleCredentialFetcher, DeferredRefreshableCredentials
        from botocore.session import Session

        settings = self._settings
        session = Session(profile=settings.profile)
        # botocore knows only AWS_DEFAULT_REGION.
        if not (region := settings.region or os.environ.get("AWS_REGION") or session.get_config_variable("region")):
            raise DataError("prometheus.sigv4.region is missing")
        session.set_config_variable("region", region)
        if settings.access_key and settings.secret_key:
            session.set_credentials(settings.access_key, settings.secret_key.get_secret_value())
        if (credentials := session.get_credentials()) is None:
            raise DataError("prometheus.sigv4: there are no credentials where the AWS tools look for them")
        if settings.role_arn:
            role = AssumeRoleCredentialFetcher(session.create_client, credentials, settings.role_arn)
            credentials = DeferredRefreshableCredentials(role.fetch_credentials, "assume-role")
        return credentials, region


class OAuth2Login(requests.auth.AuthBase):
    def __init__(self, settings: OAuth2, timeout: float) -> None:
        self._settings, self._timeout = settings, timeout
        self._name = f"prometheus.oauth2: {host_of(settings.token_url.get_secret_value())}"
        self._token, self._renew_at = "", 0.0

    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if not self._token or time.monotonic() > self._renew_at:
            self._renew()
        request.headers["Authorization"] = f"Bearer {self._token}"
        request.register_hook("response", self._forget_if_refused)  # type: ignore[no-untyped-call]
        return request

    def _forget_if_refused(self, response: requests.Response, **_: object) -> None:
        if response.status_code == 401:
            self._token = ""

    def _renew(self) -> None:
        from oauthlib.oauth2 import BackendApplicationClient, OAuth2Error

        settings = self._settings
        client = BackendApplicationClient(settings.client_id)
        body = client.prepare_request_body(urlencode(settings.endpoint_params), list(settings.scopes) or None)
        try:
            token = client.parse_request_body_response(self._ask(body))
            life = float(token.get("expires_in") or _USUAL_LIFE)
        except DataError:
            raise
        except (OAuth2Error, AttributeError, TypeError, ValueError):
            raise DataError(f"{self._name} did not answer with a token; check token_url") from None
        self._token, self._renew_at = str(token["access_token"]), time.monotonic() + _RENEWED_AT * life

    def _ask(self, body: str) -> str:
        settings = self._settings
        if settings.client_secret_file:
            secret = read_secret(settings.client_secret_file)
        else:
            assert settings.client_secret is not None
            secret = settings.client_secret.get_secret_value()
        # A session of its own, so that it gets none of the headers that are meant for Prometheus.
        with open_session() as session:
            authorize(session, HttpAccess.model_construct(tls=settings.tls_config))
            try:
                with session.post(
                    settings.token_url.get_secret_value(),
                    body,
                    headers={"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"},
                    auth=(quote_plus(settings.client_id), quote_plus(secret)),
                    timeout=self._timeout,
                    stream=True,
                ) as response:
                    if response.status_code != 200:
                        raise DataError(f"{self._name} answered {response.status_code}; check the client and scopes")
                    return str(response.raw.read(_TOKEN_BYTES, decode_content=True).decode())
            except (OSError, urllib3.exceptions.HTTPError) as error:
                raise DataError(f"{self._name}: {describe_failure(error)}") from None
