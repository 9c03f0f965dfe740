"""The trainer counts classes and categories as the exporter does."""

import pytest

from driftkeel.config.loading import parse_settings
from driftkeel.config.root import Config
from driftkeel.training.features import Encoding
from driftkeel.training.rows.sound_rows import sound_rows
from tests.support.rows import DAY, NOW, scored, write


def rows(names):
    return [
        {"time": row["time"], "class": names[at % 4], "label": names[at // 4 % 4], "city": names[at // 16 % 4]}
        for at, row in enumerate(scored(128))
    ]


@pytest.mark.parametrize(
    ("held_out", "logged", "expected"),
    [
        (["Oslo", "Rome", "Oslo", "Rome"], ["OSLO", "oslo", "rome", "Rome"], {"Oslo", "Rome"}),
        (["US", "us", "Oslo", "Oslo"], ["US", "us", "oslo", "OSLO"], {"US", "us", "Oslo"}),
        (None, ["oslo", "oslo", "OSLO", "Rome"], {"oslo", "Rome"}),
    ],
)
def test_spellings_are_merged_unless_the_baseline_has_both(tmp_path, held_out, logged, expected):
    if held_out:
        write(tmp_path / "baseline.csv", rows(held_out))
    write(tmp_path / "log.csv", rows(logged))
    sources = {"baseline": {"file": "baseline.csv"}, "predictions": {"file": "log.csv"}}
    model = sources | {"task": "multiclass", "features": ["city"], "segments": ["city"]}
    found = sound_rows(
        parse_settings(Config, {"models": {"m": model}}, tmp_path), "m", (NOW - 7 * DAY, NOW), [], NOW
    ).rows
    assert set(found.target.classes) == set(found.features["city"].names) == expected
    assert set(found.segments["city"].names) == expected


def test_a_trained_model_knows_its_categories_in_any_case():
    matrix = Encoding({"city": ["Oslo", "Rome"]}).matrix({"city": ["ROME", "oslo", "Bern"]})
    assert matrix.tolist() == [[0, 1], [1, 0], [0, 0]]
