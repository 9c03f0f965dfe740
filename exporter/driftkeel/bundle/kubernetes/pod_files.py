"""How each file that the config names gets into the pod: in a ConfigMap, from a Secret, or on the user's volume."""

import glob
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from driftkeel.bundle.deployment import Deployment
from driftkeel.config.document import read_document
from driftkeel.config.loading import parse_settings
from driftkeel.config.named_files import row_files, secret_files, values_in
from driftkeel.config.root import Config
from driftkeel.config.web import WebConfig
from driftkeel.errors import ConfigError, naming_file

FOLDER = Path("/etc/driftkeel")
CONFIG_FILE, WEB_FILE = FOLDER / "driftkeel.yml", FOLDER / "driftkeel-web" / "web.yml"

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_CONFIG_MAP_BYTES = 1_000_000


@dataclass(frozen=True)
class PodFile:
    # In its ConfigMap or Secret.
    key: str
    path: Path
    local: Path

    @property
    def is_elsewhere(self) -> bool:
        """Outside the config's folder, it needs a mount of its own."""
        return not self.path.is_relative_to(FOLDER)

    @property
    def volume_path(self) -> str:
        return f"driftkeel-elsewhere{self.path}" if self.is_elsewhere else str(self.path.relative_to(FOLDER))


@dataclass(frozen=True, kw_only=True)
class PodFiles:
    state_dir: Path = FOLDER / "state"
    config_maps: list[dict[PodFile, bytes]] = field(default_factory=list)
    token: PodFile | None = None
    secrets: list[PodFile] = field(default_factory=list)
    uses_service_account: bool = False
    # Logs, and baselines that no ConfigMap can hold. The folder is None where they have none to themselves.
    data: list[Path] = field(default_factory=list)
    data_folder: Path | None = None

    @property
    def projected(self) -> list[PodFile]:
        return [*(file for files in self.config_maps for file in files), *filter(None, [self.token]), *self.secrets]


def pod_files(deployment: Deployment) -> PodFiles:
    if deployment.config is None:
        return PodFiles()
    config = parse_settings(Config, _document(deployment.config_bytes), FOLDER)
    state_dir = Path(os.path.normpath(config.state_dir))
    if FOLDER.is_relative_to(state_dir):
        raise ConfigError("state_dir: the config's folder is read-only in the pod; use a path such as state")
    secrets = _secrets(deployment, config)
    own = {path: local for path, local in secrets.items() if not path.is_relative_to(_SERVICE_ACCOUNT)}
    token_path = next((file.path for file in secret_files(config) if file.key == "api.token_file"), None)
    baselines, data = _rows(deployment, config)
    folder = _data_folder(data, [CONFIG_FILE, state_dir, *secrets])
    if folder:
        # The volume would hide them.
        hidden = [path for path in baselines if path.is_relative_to(folder)]
        data, baselines = data + hidden, {path: local for path, local in baselines.items() if path not in hidden}
    return PodFiles(
        state_dir=state_dir,
        config_maps=_packed(deployment, _keyed({CONFIG_FILE: deployment.config_file} | baselines)),
        token=PodFile("token", token_path, secrets[token_path]) if token_path else None,
        secrets=_keyed({path: local for path, local in own.items() if path != token_path}),
        uses_service_account=own != secrets,
        data=data,
        data_folder=folder,
    )


def _document(content: bytes) -> object:
    document = read_document(content, os.environ)
    for key, value in values_in(document):
        if key.endswith(("file", "state_dir")) and str(value).startswith("~"):
            raise ConfigError(f"{key}: the pod has no home folder; use a path beside the config")
    return document


def _secrets(deployment: Deployment, config: Config) -> dict[Path, Path]:
    """The local path for each path in the pod."""
    named, web = secret_files(config), {}
    if deployment.web_file:
        named += secret_files(parse_settings(WebConfig, _document(deployment.web_file.read_bytes()), WEB_FILE.parent))
        web = {WEB_FILE: deployment.web_file}
    return {there.path: here.path for there, here in zip(named, deployment.secrets, strict=True)} | web


def _rows(deployment: Deployment, config: Config) -> tuple[dict[Path, Path], list[Path]]:
    """The baselines to carry along, and the rest. A file that is also a log keeps growing, and is not copied."""
    pairs = dict(zip(row_files(config), deployment.rows, strict=True))
    data = [file.path for file, local in pairs.items() if not (file.is_baseline and _is_small(local.path))]
    return {file.path: local.path for file, local in pairs.items() if file.path not in data}, list(dict.fromkeys(data))


def _is_small(path: Path) -> bool:
    return path.is_file() and path.stat().st_size <= _CONFIG_MAP_BYTES


def _data_folder(data: list[Path], others: Iterable[Path]) -> Path | None:
    folders = []
    for path in data:
        plain = Path(*takewhile(lambda part: not glob.has_magic(part), path.parts))
        folders.append(plain.parent if plain == path and path.suffix else plain)
    folder = Path(os.path.commonpath(folders)) if folders else None
    return None if folder and any(path.is_relative_to(folder) for path in (*others, Path("/tmp"))) else folder


def _keyed(files: dict[Path, Path]) -> list[PodFile]:
    """`secrets/ci` gets the key `secrets.ci`."""
    keyed: dict[str, PodFile] = {}
    for path, local in files.items():
        key = re.sub(r"[^A-Za-z\d_-]+", ".", str(path).removeprefix(f"{FOLDER}/"), flags=re.ASCII).strip(".")[-200:]
        key = f"{key}_{len(keyed)}" if key in keyed or not key else key
        keyed[key] = PodFile(key, path, local)
    return list(keyed.values())


def _packed(deployment: Deployment, files: list[PodFile]) -> list[dict[PodFile, bytes]]:
    if len(deployment.config_bytes) > _CONFIG_MAP_BYTES:
        raise ConfigError("the config is over a ConfigMap's limit of 1 MB; move what models share to defaults")
    maps: list[dict[PodFile, bytes]] = [{files[0]: deployment.config_bytes}]
    for file in files[1:]:
        with naming_file(file.local):
            content = file.local.read_bytes()
        if sum(map(len, maps[-1].values())) + len(content) > _CONFIG_MAP_BYTES:
            maps.append({})
        maps[-1][file] = content
    return maps
