"""How MLflow loads a trained model. A copy of this module, and of those that it imports, goes with each one."""

import json
from pathlib import Path
from typing import Any

from driftkeel.training.saved_model import SavedModel


class _Model:
    def __init__(self, saved: SavedModel) -> None:
        self._saved = saved

    def predict(self, model_input: Any, params: object = None) -> Any:
        import pandas

        scores, classes = self._saved.score(pandas.DataFrame(model_input)), self._saved.classes
        return pandas.DataFrame(scores, columns=classes) if classes else scores


def _load_pyfunc(path: str) -> _Model:
    """Like any model in a registry, it is trusted as far as the registry is."""
    return _Model(SavedModel.from_document(json.loads(Path(path).read_bytes())))
