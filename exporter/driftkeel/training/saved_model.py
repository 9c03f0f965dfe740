"""Trained models on disk: a file for each version, and a pointer to the one that should serve."""

import base64
import hmac
import json
import os
import pickle
import secrets
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np

from driftkeel.atomic import write_atomically
from driftkeel.errors import DataError
from driftkeel.summaries.arrays import Floats
from driftkeel.summaries.outcomes import LossKind
from driftkeel.training.estimator import Estimator, score
from driftkeel.training.features import Columns, Encoding
from driftkeel.training.logistic import LinearRegression, LogisticRegression
from driftkeel.training.recalibration import Recalibrated
from driftkeel.training.target import BINARY, Target

Folder = str | os.PathLike[str]

_FORMAT_VERSION = 2
_BUILT_IN = {"logistic": LogisticRegression, "linear": LinearRegression}
_KEPT_VERSIONS = 10
_POINTER = "current"
_KEY = ".key"


@dataclass(frozen=True, eq=False)
class SavedModel:
    version: str
    encoding: Encoding
    estimator: Estimator
    target: Target = BINARY

    @property
    def classes(self) -> tuple[str, ...]:
        """Empty unless the model is multiclass."""
        return self.target.classes

    @property
    def base(self) -> Estimator:
        return self.estimator.base if isinstance(self.estimator, Recalibrated) else self.estimator

    def score(self, columns: Columns) -> Floats:
        """For each row: the probability of label 1, a regression's output, or a probability for each of `classes`.

        The features go by name, as they are logged.
        """
        return score(self.estimator, self.encoding.matrix(columns), self.target)

    def document(self) -> dict[str, Any]:
        """Only a user's own estimator is pickled."""
        document: dict[str, Any] = {}
        if self.target != BINARY:
            document |= asdict(self.target)
        if isinstance(self.estimator, Recalibrated):
            document["recalibration"] = {"slope": self.estimator.slope, "offsets": self.estimator.offsets.tolist()}
        # What format 1 can hold is written as that, so that a serving app need not upgrade with the trainer.
        document |= {"format_version": _FORMAT_VERSION if document else 1, "version": self.version}
        document["columns"] = self.encoding.columns
        for key, kind in _BUILT_IN.items():
            if type(self.base) is kind:
                return document | {key: {name: values.tolist() for name, values in vars(self.base).items()}}
        return document | {"pickle": base64.b64encode(pickle.dumps(self.base)).decode()}

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> "SavedModel":
        """This runs any pickle in it."""
        if "pickle" in document:
            estimator = pickle.loads(base64.b64decode(document["pickle"]))
        else:
            (key,) = document.keys() & _BUILT_IN
            estimator = _BUILT_IN[key](**{name: np.array(part) for name, part in document[key].items()})
        if recalibration := document.get("recalibration"):
            estimator = Recalibrated(estimator, recalibration["slope"], np.array(recalibration["offsets"]))
        target = Target(LossKind(document.get("kind", "binary")), tuple(document.get("classes", ())))
        return cls(document["version"], Encoding(document["columns"]), estimator, target)


def save_model(folder: Path, model: str, saved: SavedModel) -> None:
    """Write a version, which does not serve until `make_current`."""
    document = saved.document()
    if "pickle" in document:
        if not (folder / _KEY).exists():
            write_atomically(folder / _KEY, secrets.token_bytes(32), 0o600)
        document["signature"] = _signature(folder, document)
    write_atomically(_file(folder, model, saved.version), json.dumps(document).encode())
    for old in set(saved_versions(folder, model)[:-_KEPT_VERSIONS]) - {saved.version, current_version(folder, model)}:
        _file(folder, model, old).unlink()


def make_current(folder: Path, model: str, version: str) -> None:
    write_atomically(_home(folder, model) / _POINTER, f"{version}\n".encode())


def saved_versions(folder: Path, model: str) -> list[str]:
    """Oldest first."""
    files = sorted(_home(folder, model).glob("*.json"), key=lambda path: path.stat().st_mtime)
    return [unquote(path.stem) for path in files]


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
        if "pickle" in document and not hmac.compare_digest(document["signature"], _signature(Path(folder), document)):
            raise DataError(f"{path}: changed since `driftkeel trainer` wrote it, so it is not loaded")
        return SavedModel.from_document(document)
    except DataError:
        raise
    except OSError as error:
        raise DataError(f"{error.filename}: {error.strerror}") from None
    except (KeyError, TypeError, ValueError):
        raise DataError(f"{path}: not a model that `driftkeel trainer` wrote") from None


def require_format(path: Path, found: object, known: int) -> None:
    if found not in range(1, known + 1):
        raise DataError(f"{path} has format version {found!r:.20}, and this release reads {known}; upgrade driftkeel")


def _signature(folder: Path, document: dict[str, Any]) -> str:
    with (folder / _KEY).open("rb") as key:
        # Whoever could plant or read the key could sign anything.
        status = os.fstat(key.fileno())
        if status.st_uid not in (0, os.geteuid()) or status.st_mode & 0o027:
            raise DataError(f"{folder / _KEY}: it must belong to this user or root, with mode 600 or 640")
        return hmac.new(key.read(), base64.b64decode(document["pickle"]), "sha256").hexdigest()


def _home(folder: Path, model: str) -> Path:
    return folder / _file_name(model)


def _file(folder: Path, model: str, version: str) -> Path:
    return _home(folder, model) / f"{_file_name(version)}.json"


def _file_name(name: str) -> str:
    return quote(name, safe="").replace(".", "%2E")
