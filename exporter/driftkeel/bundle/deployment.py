"""What a bundle is fitted to."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from driftkeel.bundle.stack import Access
from driftkeel.config.named_files import NamedFile, retrain_targets, row_files, secret_files, values_in
from driftkeel.config.root import Config
from driftkeel.config.rows import RowSource
from driftkeel.config.web import WebConfig

_AWS_VARIABLES = (
    *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
    *("AWS_REGION", "AWS_DEFAULT_REGION", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"),
)
_MLFLOW_VARIABLES = tuple(f"MLFLOW_TRACKING_{name}" for name in ("URI", "TOKEN", "USERNAME", "PASSWORD"))


@dataclass(frozen=True, kw_only=True)
class Deployment:
    grafana_url: str
    image: str
    shards: int
    namespace: str
    # For the Kubernetes objects that an operator selects by label.
    labels: Mapping[str, str]
    # None until the user has written one.
    config: Config | None
    config_bytes: bytes
    web: WebConfig | None
    # Absolute paths on this machine.
    config_file: Path
    web_file: Path | None
    state_dir: Path
    # The environment variables that the config reads.
    variables: tuple[str, ...]

    @property
    def needs_volume(self) -> bool:
        """Whether the state is in a folder, which one process owns."""
        return not (self.config and self.config.store)

    @property
    def secrets(self) -> list[NamedFile]:
        return [file for settings in (self.config, self.web) if settings for file in secret_files(settings)]

    @property
    def rows(self) -> list[NamedFile]:
        return row_files(self.config) if self.config else []

    @property
    def client_files(self) -> dict[str, Path]:
        """What Prometheus and Alertmanager need to call the exporter, by the names that their copies get."""
        named = {file.key: file.path for file in self.secrets}
        files = {"token": named.get("api.token_file")}
        if self.has_tls:
            files |= {"ca.crt": named.get("api.tls.ca_file"), "client.crt": named.get("api.tls.cert_file")}
            files["client.key"] = named.get("api.tls.key_file", files["client.crt"])
        return {name: path for name, path in files.items() if path}

    @property
    def token_file(self) -> Path | None:
        return self.client_files.get("token")

    @property
    def lacks_token(self) -> bool:
        """Whether alerts could not start the retrains that the config has, or may come to have."""
        return not self.token_file and (
            self.config is None or any(target.trigger == "alertmanager" for target in retrain_targets(self.config))
        )

    @property
    def has_tls(self) -> bool:
        return bool(self.web and self.web.tls_server_config)

    @property
    def needs_client_certificate(self) -> bool:
        tls = self.web and self.web.tls_server_config
        return bool(tls and tls.client_auth_type == "RequireAndVerifyClientCert")

    @property
    def library_variables(self) -> tuple[str, ...]:
        """Those that the clients of S3 and MLflow read by themselves. Any may be unset."""
        sources = [value for _, value in values_in(self.config) if isinstance(value, RowSource)]
        has_s3 = any(one.url and one.url.get_secret_value().lower().startswith("s3://") for one in sources)
        return _AWS_VARIABLES * has_s3 + _MLFLOW_VARIABLES * any(getattr(one, "mlflow", None) for one in sources)

    def access(self, copies: Path | None = None) -> Access:
        """With the client files where they are, or else in the folder `copies`."""
        files = {"token": self.config_file.parent / "secrets" / "token"} | self.client_files
        return Access(
            {name: str(copies / name if copies else path) for name, path in files.items()},
            has_tls=self.has_tls,
            reads_need_token=bool(self.web and self.web.basic_auth_users),
        )

    def name(self, base: str, shard: int) -> str:
        return f"{base}-{shard}" if self.shards > 1 else base

    def serve_words(self, config_file: Path, web_file: Path, shard: int) -> list[str]:
        sharding = [f"--shard={shard}/{self.shards}"] if self.shards > 1 else []
        web = [f"--web-config={web_file}"] if self.web else []
        return ["serve", f"--config={config_file}", "--listen=0.0.0.0:9794", *sharding, *web]
