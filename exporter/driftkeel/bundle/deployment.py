"""What a bundle is fitted to."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Deployment:
    grafana_url: str
    image: str
    shards: int
    namespace: str
    # For the Kubernetes objects that an operator selects by label.
    labels: Mapping[str, str]
    # Absolute paths on this machine.
    config_file: Path
    state_dir: Path
    token_file: Path | None
    # The environment variables that the config reads.
    variables: tuple[str, ...]

    @property
    def expected_token_file(self) -> Path:
        """The config's, or else the one that the user is told to set."""
        return self.token_file or self.config_file.parent / "secrets" / "token"

    def name(self, base: str, shard: int) -> str:
        return f"{base}-{shard}" if self.shards > 1 else base

    def serve_words(self, config_file: Path, shard: int) -> list[str]:
        sharding = [f"--shard={shard}/{self.shards}"] if self.shards > 1 else []
        return ["serve", f"--config={config_file}", "--listen=0.0.0.0:9794", *sharding]
