"""Trained models on disk: a file for each version, and a pointer to the one that should serve."""

import base64
import hmac
import json
import os
import pickle
import secrets
from dataclasses import asdict, dataclass
from pathlib import Path
from urllib.parse import quote

import numpy as np

from driftkeel.atomic import write_atomically
from driftkeel.errors import DataError
from driftkeel.summaries.arrays import Floats
from driftkeel.training.estimator import Estimator, score
from driftkeel.training.features import Columns, Encoding
from driftkeel.training.logistic import LogisticRegression

Folder = str | os.PathLike[str]

_FORMAT_VERSION = 1
_KEPT_VERSIONS = 10
_POINTER = "current"
_KEY = ".key"


@dataclass(frozen=True, eq=False)
class SavedModel:
    version: str
    encoding: Encoding
    estimator: Estimator

    def score(self, columns: Columns) -> Floats:
        """The probability of label 1 for each row, from the features by name, as they are logged."""
        return score(self.estimator, self.encoding.matrix(columns))


def save_model(folder: Path, model: str, saved: SavedModel) -> None:
    """Write a version, which does not serve until `make_current`. Only a user's own estimator is pickled."""
    document: dict[str, object] = {
        "format_version": _FORMAT_VERSION,
        "version": saved.version,
        "columns": saved.encoding.columns,
    }
    if type(saved.estimator) is LogisticRegression:
        document["logistic"] = {name: values.tolist() for name, values in asdict(saved.estimator).items()}
    else:
        if not (folder / _KEY).exists():
            write_atomically(folder / _KEY, secrets.token_bytes(32), 0o600)
        pickled = pickle.dumps(saved.estimator)
        document |= {"pickle": base64.b64encode(pickled).decode(), "signature": _signature(folder, pickled)}
    write_atomically(_file(folder, model, saved.version), json.dumps(document).encode())


def make_current(folder: Path, model: str, version: str) -> None:
    home = _home(folder, model)
    write_atomically(home / _POINTER, f"{version}\n".encode())
    for old in sorted(home.glob("*.json"), key=lambda path: path.stat().st_mtime)[:-_KEPT_VERSIONS]:
        if old != _file(folder, model, version):
            old.unlink()


def current_version(folder: Folder, model: str) -> str | None:
    """The version that should serve, or None before the first promotion."""
    try:
        return (_home(Path(folder), model) / _POINTER).read_text(encoding="utf-8").strip()
    except FileNotFoundError:
        return None


def load_model(folder: Folder, model: str, version: str | None = None) -> SavedModel | None:
    """The current version, or the given one. A pickle that the trainer did not sign is refused unread."""
    version = version or current_version(folder, model)
    if version is None:
        return None
    path = _file(Path(folder), model, version)
    try:
        document = dict(json.loads(path.read_bytes()))
        require_format(path, document.get("format_version", 1), _FORMAT_VERSION)
        if "logistic" in document:
            estimator = LogisticRegression(**{name: np.array(part) for name, part in document["logistic"].items()})
        else:
            estimator = pickle.loads(_verified(Path(folder), path, document))
        return SavedModel(document["version"], Encoding(document["columns"]), estimator)
    except DataError:
        raise
    except OSError as error:
        raise DataError(f"{error.filename}: {error.strerror}") from None
    except (KeyError, TypeError, ValueError):
        raise DataError(f"{path}: not a model that `driftkeel trainer` wrote") from None


def require_format(path: Path, found: object, known: int) -> None:
    if found != known:
        raise DataError(f"{path} has format version {found!r:.20}, and this release reads {known}; upgrade driftkeel")


def _verified(folder: Path, path: Path, document: dict[str, str]) -> bytes:
    pickled = base64.b64decode(document["pickle"])
    if not hmac.compare_digest(document["signature"], _signature(folder, pickled)):
        raise DataError(f"{path}: changed since `driftkeel trainer` wrote it, so it is not loaded")
    return pickled


def _signature(folder: Path, pickled: bytes) -> str:
    with (folder / _KEY).open("rb") as key:
        # Whoever could plant or read the key could sign anything.
        status = os.fstat(key.fileno())
        if status.st_uid not in (0, os.geteuid()) or status.st_mode & 0o027:
            raise DataError(f"{folder / _KEY}: it must belong to this user or root, with mode 600 or 640")
        return hmac.new(key.read(), pickled, "sha256").hexdigest()


def _home(folder: Path, model: str) -> Path:
    return folder / _file_name(model)


def _file(folder: Path, model: str, version: str) -> Path:
    return _home(folder, model) / f"{_file_name(version)}.json"


def _file_name(name: str) -> str:
    return quote(name, safe="").replace(".", "%2E")
