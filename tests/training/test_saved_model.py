import base64
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from driftkeel.errors import DataError
from driftkeel.training.features import Encoding
from driftkeel.training.logistic import LogisticRegression
from driftkeel.training.saved_model import SavedModel, load_model, make_current, save_model

COLUMNS = {"plan": ["basic", "plus"] * 20, "age": np.arange(40.0)}


def saved(folder, factory, name="churn", version="v1"):
    encoding = Encoding.of(COLUMNS)
    model = SavedModel(version, encoding, factory().fit(encoding.matrix(COLUMNS), np.arange(40) % 2))
    save_model(folder, name, model)
    return model


@pytest.mark.parametrize("factory", [LogisticRegression, DecisionTreeClassifier])
def test_a_model_serves_once_it_is_made_current(tmp_path, factory):
    model = saved(tmp_path, factory)
    assert load_model(tmp_path, "churn") is None
    make_current(tmp_path, "churn", "v1")
    new_rows = {"age": [3, None, 5], "plan": ["plus", "basic", "never seen"]}
    scores = load_model(tmp_path, "churn").score(new_rows)
    assert scores.tolist() == model.score(new_rows).tolist()
    assert scores[0] > 0.5 > scores[1]


def test_a_missing_or_mistyped_column_is_named(tmp_path):
    model = saved(tmp_path, LogisticRegression)
    for columns in ({"plan": ["plus"]}, {"plan": ["plus"], "age": ["old"]}):
        with pytest.raises(DataError, match="column age"):
            model.score(columns)


def test_a_pickle_from_elsewhere_is_never_run(tmp_path):
    class Marker:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    saved(tmp_path, DecisionTreeClassifier)
    path, foreign = tmp_path / "churn" / "v1.json", pickle.dumps(Marker())
    swapped = json.loads(path.read_text()) | {"pickle": base64.b64encode(foreign).decode()}
    for content in (json.dumps(swapped).encode(), foreign):
        path.write_bytes(content)
        with pytest.raises(DataError, match="driftkeel trainer"):
            load_model(tmp_path, "churn", "v1")
    assert not (tmp_path / "ran").exists()


def test_a_key_that_others_can_read_is_refused(tmp_path):
    saved(tmp_path, DecisionTreeClassifier)
    (tmp_path / ".key").chmod(0o644)
    with pytest.raises(DataError, match="mode 600"):
        load_model(tmp_path, "churn", "v1")


@pytest.mark.parametrize("name", ["..", "../up", "a/b", ".requests"])
def test_any_name_stays_in_a_folder_of_its_own(tmp_path, name):
    saved(tmp_path / "models", LogisticRegression, name)
    (file,) = tmp_path.rglob("*.json")
    assert file.parent.parent == tmp_path / "models"
    assert not file.parent.name.startswith(".")


def test_ten_versions_are_kept(tmp_path):
    for number in range(13):
        saved(tmp_path, LogisticRegression, version=f"v{number}")
        make_current(tmp_path, "churn", f"v{number}")
    assert len(list(tmp_path.rglob("*.json"))) in (10, 11)
    assert load_model(tmp_path, "churn").version == "v12"


@pytest.mark.parametrize(
    ("version", "scores"),
    [(None, [0.8994789, 0.0974524]), ("subclassed", [0.0275825, 0.1845731]), ("base-rate", [0.5 / 41] * 2)],
)
def test_models_that_the_first_release_wrote_score_as_they_did(tmp_path, version, scores):
    shutil.copytree(Path(__file__).parent / "formats" / "1", tmp_path, dirs_exist_ok=True)
    (tmp_path / ".key").chmod(0o600)
    model = load_model(tmp_path, "churn", version)
    assert model.version == (version or "logistic")
    assert model.score({"age": [3, None], "plan": ["plus", "basic"]}) == pytest.approx(scores, abs=1e-7)


@pytest.mark.parametrize("version", ["recalibrated", "classes", "regression"])
def test_models_of_format_2_score_as_they_did(version):
    folder = Path(__file__).parent / "formats" / "2"
    scores = load_model(folder, "churn", version).score({"age": [3, None], "plan": ["plus", "basic"]})
    assert scores == pytest.approx(np.array(json.loads((folder / "scores.json").read_text())[version]))


def test_a_model_of_a_newer_format_is_refused(tmp_path):
    saved(tmp_path, LogisticRegression)
    path = tmp_path / "churn" / "v1.json"
    document = json.loads(path.read_text())
    assert document["format_version"] == 1
    path.write_text(json.dumps(document | {"format_version": 3}))
    with pytest.raises(DataError, match="has format version 3, and this release reads 2; upgrade driftkeel"):
        load_model(tmp_path, "churn", "v1")
