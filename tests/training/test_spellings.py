"""The trainer counts classes and categories as the exporter does."""

import pytest

from driftkeel.config.loading import parse_settings
from driftkeel.config.root import Config
from driftkeel.summaries.distribution import Coded
from driftkeel.training.features import Encoding
from driftkeel.training.rows.sound_rows import sound_rows
from driftkeel.training.rows.spellings import spelled_alike
from tests.support.files.rows import DAY, NOW, scored, write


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
        (["Oslo"] * 4, ["oslo", "rome", "rome", "ROME"], {"Oslo", "rome"}),
    ],
)
def test_spellings_are_merged_unless_the_baseline_has_both(tmp_path, held_out, logged, expected):
    write(tmp_path / "baseline.csv", rows(held_out))
    write(tmp_path / "log.csv", rows(logged))
    sources = {"baseline": {"file": "baseline.csv"}, "predictions": {"file": "log.csv"}}
    model = sources | {"task": "multiclass", "features": ["city"], "segments": ["city"]}
    found = sound_rows(
        parse_settings(Config, {"models": {"m": model}}, tmp_path), "m", (NOW - 7 * DAY, NOW), [], NOW
    ).rows
    assert set(found.target.classes) == set(found.features["city"].names) == expected
    assert set(found.segments["city"].names) == expected


def test_without_a_baseline_the_older_rows_give_the_spellings():
    column = spelled_alike(Coded.of(["US", "us", "Oslo"] * 2 + ["OSLO", "us"]), ())
    assert column.counted().by_name() == {"US": 2, "us": 3, "Oslo": 3}


def test_a_trained_model_knows_its_categories_in_any_case():
    matrix = Encoding({"city": ["Oslo", "Rome"]}).matrix({"city": ["ROME", "oslo", "Bern"]})
    assert matrix.tolist() == [[0, 1], [1, 0], [0, 0]]
