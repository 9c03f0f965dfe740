import contextlib

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftkeel import limits
from driftkeel.config.document import read_document
from driftkeel.config.loading import load_config
from driftkeel.config.schema import config_schema
from driftkeel.errors import ConfigError

MODEL = "models:\n  m:\n    baseline: {file: b.csv}\n    predictions: {file: p.csv}\n"


@pytest.fixture
def load(tmp_path):
    def load(text, **environment):
        (tmp_path / "driftkeel.yml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config(tmp_path / "driftkeel.yml", environment)

    return load


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "models: missing; add it"),
        (MODEL + "    windw: 1d", "models.m.windw: unknown key; did you mean window?"),
        (MODEL + "    thresholds: {pis: 1}", "models.m.thresholds.pis: unknown key; did you mean psi?"),
        (MODEL + "default: {}", "default: unknown key; did you mean defaults?"),
        (MODEL + "    window: 7 days", 'models.m.window: "7 days" is not a duration; try 7d'),
        (MODEL + "    window: 7", 'models.m.window: "7" is not a duration'),
        (MODEL + "    window: 0s", "models.m.window: should be greater than 0"),
        (MODEL + "    thresholds: {psi: NaN}", "models.m.thresholds.psi: should be a finite number"),
        (MODEL + "    thresholds: {psi_watch: 0.5}", "psi_watch (0.5) is above psi (0.2); lower it"),
        (MODEL + "    timezone: Berlin", 'models.m.timezone: "Berlin" is not a time zone'),
        (MODEL + "    bins: 501", "models.m.bins: should be less than or equal to 500"),
        (MODEL + "    labels: {model: x}", "models.m.labels.model: driftkeel or Prometheus sets this label"),
        (MODEL + "    labels: {my-team: x}", "models.m.labels.my-team: not a Prometheus label name"),
        (MODEL + "    features: tenure", "models.m.features: expected a list"),
        (MODEL + "    window: 1 year", "is not a duration; try 1y"),
        (MODEL.replace("b.csv", "b.csv, effective_from: 0026-10-28"), "is not between the years 1970 and 9999"),
        (MODEL.replace("p.csv", "'s3://logs/p.csv'"), "models.m.predictions.file: an address, not a path"),
        (MODEL + "    segments: region", "models.m.segments: expected a list"),
        (MODEL + "    retrain: {url: ci/retrain}", "models.m.retrain.url: not an HTTP address"),
        (MODEL + "    baseline: {file: c.csv}", "models.m.baseline: given again on line 5; keep one"),
        (MODEL + "prometheus: {url: '${ADDRESS}'}", "prometheus.url: the environment variable ADDRESS is not set"),
        (MODEL.replace("file: p.csv", "counter: x_total, by: c"), "prometheus.url is missing"),
        (MODEL.replace("file: p.csv", "counter: x_total"), "models.m.predictions.by: missing"),
        (MODEL.replace("{file: b.csv}", "b.csv"), "models.m.baseline: expected keys with values"),
        (MODEL.replace("file: b.csv", "file: b, distribution: {a: 1}"), "models.m.baseline: give exactly one of"),
        (MODEL.replace("file: b.csv", "distribution: {a: -1}"), "models.m.baseline.distribution.a: should be greater"),
        ("models:\n\tm: {}", "line 2: not valid YAML"),
        (b"models: \xe9", "save the file as UTF-8"),
        pytest.param("a: " + "[" * 100_000, "nest", id="deep"),
        ("a: " + "[" * 40, "nested deeper than the limit of 32 levels"),
        ("a: &a [*a]", "expands past the limit"),
    ],
)
def test_a_mistake_is_named_with_its_mend(load, text, message):
    with pytest.raises(ConfigError) as raised:
        load(text)
    assert message in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("space", "name"), [("\xa0", "no-break space"), ("\u200b", "zero width space"), ("\t", "tab")])
def test_a_space_that_is_none_is_named_wherever_it_is(load, space, name, encoding):
    text = MODEL + "    segments: [a, b] \n    features:\n      - x\n    window: 1d # a day\n"
    expected = load(text).models
    for at in [at for at, character in enumerate(text) if character == " "]:
        try:
            outcome = load(f"{text[:at]}{space}{text[at + 1 :]}".encode(encoding)).models
        except ConfigError as error:
            outcome = str(error)
        assert outcome == expected or f"line {text[:at].count(chr(10)) + 1}: not valid YAML: {name}" in outcome


def test_a_no_break_space_inside_a_name_is_kept(load):
    assert load(MODEL + "    segments: [a\xa0b, '\xa0c']").models["m"].segments == ("a\xa0b", "\xa0c")


def test_limits_on_size(load, monkeypatch):
    with pytest.raises(ConfigError, match="larger than the limit of 16 MiB"):
        load("#" * (limits.CONFIG_BYTES + 1))
    monkeypatch.setattr(limits, "CONFIG_VALUES", 1000)
    with pytest.raises(ConfigError, match="expands past the limit"):
        load("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(25)))


def test_yaml_changes_no_word_or_version(load):
    text = MODEL.replace("file: b.csv", "distribution: {yes: 1, no: 1, 007: 1}, version: 1.10") + "    epsilon: 1e-3"
    model = load(text).models["m"]
    assert (list(model.baseline[0].distribution), model.baseline[0].version) == (["yes", "no", "007"], "1.10")
    assert model.epsilon == 0.001


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows(load, encoding):
    assert load(MODEL.replace("\n", "\r\n").encode(encoding)).models["m"].predictions.file == "p.csv"


def test_a_models_own_keys_win_key_by_key(load):
    models = load("""
defaults:
  thresholds: {psi: 0.3, outcome: 1.5}
  baseline: {distribution: {a: 1, b: 1}}
  predictions: {counter: requests_total, by: intent}
  outcomes: {file: labels.csv, delay: 2d}
prometheus: {url: "http://localhost:9090"}
models:
  plain:
  own: &own
    thresholds: {psi: 0.5}
    baseline: {distribution: {c: 1}}
    predictions: {counter: other_total}
    outcomes: {sql: {url: "sqlite://", table: t}}
  rows: {<<: *own, baseline: {file: b.csv}, predictions: {file: p.csv}, outcomes: null}
""").models
    own, rows = models["own"], models["rows"]
    assert (models["plain"].thresholds.psi, own.thresholds.psi, own.thresholds.outcome) == (0.3, 0.5, 1.5)
    assert (own.baseline[0].distribution, own.predictions.by) == ({"c": 1}, "intent")
    assert (own.outcomes.file, own.delay) == (None, 2 * 86400)
    assert (rows.predictions.file, rows.outcomes, rows.thresholds.psi) == ("p.csv", None, 0.5)


def test_the_environment_fills_values_and_never_adds_keys(load):
    model = load(MODEL + "    labels: {a: '${A}', b: '$${A}'}\n    bins: ${BINS}", A="x, y: z", BINS="5").models["m"]
    assert (model.labels, model.bins) == ({"a": "x, y: z", "b": "${A}"}, 5)


def test_paths_start_at_the_config(load, tmp_path):
    config = load(MODEL + "api: {token_file: secrets/token}")
    assert (config.state_dir, config.api.token_file) == (tmp_path / "state", tmp_path / "secrets/token")


@pytest.mark.parametrize("line", ["retrain: {url: 'ftp://u:hunter2@h'}", "retrain: {url: [hunter2]}", "x: 'hunter2"])
def test_no_message_quotes_a_secret(load, line):
    with pytest.raises(ConfigError) as raised:
        load(f"{MODEL}    {line}")
    assert "hunter2" not in str(raised.value)


@settings(max_examples=400)
@given(st.integers(0, len(MODEL)), st.lists(st.sampled_from([*"[]{}:,&*!-? \n'a0", "<<", "${", "null", "defaults"])))
def test_any_text_gives_a_config_or_a_message(tmp_path_factory, at, noise):
    path = tmp_path_factory.getbasetemp() / "fuzzed.yml"
    path.write_text(MODEL[:at] + "".join(noise) + MODEL[at:])
    with contextlib.suppress(ConfigError):
        assert load_config(path, {}).models


@pytest.mark.parametrize(("line", "valid"), [("window: 1d", True), ("window: daily", False), ("windw: 1d", False)])
def test_the_schema_agrees(line, valid):
    validator = jsonschema.Draft202012Validator(config_schema())
    validator.check_schema(validator.schema)
    assert validator.is_valid(read_document(f"{MODEL}    {line}".encode(), {})) is valid
