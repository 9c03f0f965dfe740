import numpy as np
import pytest

from driftkeel import Baseline
from driftkeel.signals.detector import Evidence
from driftkeel.signals.outcome.signal import Cause
from driftkeel.verdict.judge import judge
from driftkeel.verdict.settings import VerdictSettings
from tests.support.simulated.summaries import NOW, calibrated, reading


@pytest.fixture
def random():
    return np.random.default_rng(4)


def verdict(baseline, *rows, **options):
    return judge("m", Evidence(baseline, reading(baseline, *rows, **options), NOW), VerdictSettings())


def test_features_explain_and_never_page(random):
    def features(tenure, plans):
        return {
            "tenure": random.normal(tenure, 1, 3000),
            "usage": random.normal(0, 1, 3000),
            "plan": random.choice(["basic", "pro"], 3000, p=plans),
        }

    baseline = Baseline.from_predictions(calibrated(random, 3000)[0], features=features(0, [0.8, 0.2]))
    found = verdict(baseline, calibrated(random, 3000)[0], features=features(1, [0.5, 0.5]))
    assert [(one.name, one.moved) for one in found.insight.features] == [
        ("tenure", True),
        ("plan", True),
        ("usage", False),
    ]
    assert not found.drifting
    assert "Features that moved: tenure (PSI" in found.explanation


def test_the_floor_rises_with_the_number_of_features(random):
    scores, column = calibrated(random, 3000)[0], random.random(3000)

    def floor(count):
        features = {f"f{index}": column for index in range(count)}
        baseline = Baseline.from_predictions(scores, features=features)
        return verdict(baseline, scores, features=features).insight.features[0].noise_floor

    assert floor(50) > 1.1 * floor(1)


def test_each_segment_is_held_to_its_own_baseline(random):
    regions = np.repeat(["EU", "US"], 4000)

    def rows(eu_shift):
        return np.concatenate([calibrated(random, 4000, eu_shift), calibrated(random, 4000, -2)], axis=1)

    baseline = Baseline.from_predictions(*rows(0), segments={"region": regions})
    scores, labels = rows(1.5)
    labels[:4000] = 1 - labels[:4000]
    insight = verdict(baseline, scores, labels, segments={"region": regions}).insight
    assert [(one.value, one.moved) for one in insight.segments] == [("EU", True), ("US", False)]
    worst, best = insight.segment_outcomes
    assert (worst.value, worst.ratio > 1.5, best.ratio) == ("EU", True, pytest.approx(1, abs=0.12))


def draw(random, odds):
    return (random.random(odds.size) < odds / (1 + odds)).astype(float)


@pytest.mark.parametrize(
    ("true_odds", "shift", "cause", "words"),
    [
        (lambda odds: 1 / odds, -1.5, Cause.RANKING, "lost ranking skill"),
        (lambda odds: 5 * odds, -1.5, Cause.BASE_RATE, "The base rate moved"),
        (lambda odds: odds, 0.8, Cause.MIX, "harder cases"),
    ],
)
def test_a_raised_loss_is_put_down_to_its_cause(random, true_odds, shift, cause, words):
    baseline = Baseline.from_predictions(*calibrated(random, 8000, -1.5))
    scores = calibrated(random, 8000, shift)[0]
    found = verdict(baseline, scores, draw(random, true_odds(scores / (1 - scores))))
    assert found.outcome.diagnosis.cause is cause
    assert words in found.explanation


def test_an_estimate_says_what_it_cannot_see(random):
    baseline = Baseline.from_predictions(*calibrated(random, 3000))
    explanation = verdict(baseline, calibrated(random, 3000, 1.5)[0]).explanation
    assert explanation.startswith("Scores shifted since Wed 21 Oct 00:00 UTC or earlier: PSI ")
    assert explanation.endswith("that estimate cannot see concept drift.")


def test_the_segment_with_most_of_the_excess_loss_is_named_and_not_the_one_with_the_worst_ratio(random):
    regions = random.choice(["EU", "US", "NZ"], 20_000, p=[0.6, 0.38, 0.02])
    baseline = Baseline.from_predictions(*calibrated(random, 20_000), segments={"region": regions})
    scores, labels = calibrated(random, 20_000)
    wrong = random.random(20_000) < np.select([regions == "EU", regions == "NZ"], [0.3, 1])
    found = verdict(baseline, scores, np.where(wrong, 1 - labels, labels), segments={"region": regions})
    assert max(found.insight.segment_outcomes, key=lambda one: one.ratio).value == "NZ"
    assert "of the excess loss is in region EU." in found.explanation
    everywhere = verdict(baseline, scores, 1 - labels, segments={"region": regions})
    assert (everywhere.drifting, "excess loss" in everywhere.explanation) == (("outcome",), False)


@pytest.mark.parametrize("seed", range(6))
def test_chance_among_rare_positives_names_no_segment(seed):
    random = np.random.default_rng(seed)
    segments = {"region": random.choice(["EU", "US", "JP", "NZ"], 8000, p=[0.48, 0.32, 0.15, 0.05])}
    baseline = Baseline.from_predictions(*calibrated(random, 8000, -4), segments=segments)
    scores, labels = calibrated(random, 8000, -4)
    found = verdict(baseline, scores, random.permutation(labels), segments=segments)
    assert (found.drifting, "excess loss" in found.explanation) == (("outcome",), False)
