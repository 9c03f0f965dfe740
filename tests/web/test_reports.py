"""The reports of `backtest` and `simulate` in a browser."""

import re

import pytest

import driftkeel
from driftkeel.charts import Line, line_chart
from driftkeel.cli.main import main
from driftkeel.config.loading import load_config
from driftkeel.replay.backtest import replay
from driftkeel.replay.report import tracks_html
from tests.support.files.incidents import NOW, large_fleet, troubled_models
from tests.support.files.logs import write_config
from tests.support.services.browser import DESKTOP, PHONE, layout_faults, opened, text_of
from tests.support.simulated.traffic import DAY, HOUR, at


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("troubled")
    models = {name: own for name, own in troubled_models(folder).items() if name in ("reversed", "shifted", "dead")}
    result = driftkeel.backtest(write_config(folder, models), NOW - 5 * DAY, NOW, "12h")
    (folder / "report.html").write_text(tracks_html(result.tracks))
    return (folder / "report.html").as_uri(), {track.model: track for track in result}


def assert_fits(page):
    for width in (PHONE, DESKTOP):
        page.set_viewport_size({"width": width, "height": 800})
        assert (width, layout_faults(page)) == (width, [])


def test_a_backtest_names_what_it_replayed_and_dates_each_change(browser, troubled):
    with opened(browser, troubled[0]) as page:
        assert_fits(page)
        text = text_of(page, "section:has(h2:has-text('reversed'))")
    assert "Source: reversed.parquet · window: 7 days · step: 12 hours" in text
    assert "got worse since Mon 24 Feb" in text


def test_a_page_is_marked_where_its_line_is_past_the_limit_and_no_mark_hides_it(browser, troubled):
    with opened(browser, troubled[0]) as page:
        charts = page.locator("figure:has([title^='page']):has(.legend:has-text('limit'))").all()
        assert sorted(chart.locator("figcaption").inner_text()[:8] for chart in charts) == ["Evidence", "PSI of t"]
        for chart in charts:
            x = re.search(r"left: ([\d.]+)%", chart.locator("[title^='page']").get_attribute("style"))[1]
            paths = (chart.locator(f"path.{style}").last.get_attribute("d") for style in ("solid", "dashed"))
            figure, limit = (float(re.search(rf"[ML]{float(x):g} ([\d.]+)", path)[1]) for path in paths)
            # The y axis of an SVG points down.
            assert figure <= limit
        marks = (page.locator(f"figure:has-text('Evidence') [title^='{kind}']") for kind in ("page", "retrain"))
        above, below = (mark.first.bounding_box() for mark in marks)
        assert above["y"] + above["height"] <= below["y"]


def test_a_backtest_says_which_baselines_it_learned(tmp_path):
    models = {name: own for name, own in troubled_models(tmp_path).items() if name in ("new", "steady")}
    tracks = replay(load_config(write_config(tmp_path, models)), [NOW])
    assert {one.model: "baseline: learned" in tracks_html([one]) for one in tracks} == {"new": True, "steady": False}


def test_each_reason_for_not_judging_is_kept(tmp_path):
    config = load_config(write_config(tmp_path, {"dead": troubled_models(tmp_path)["dead"]}))
    (track,) = replay(config, [at(0, 1), at(0, 2), NOW - 5 * DAY, NOW - DAY, NOW])
    before, after = (caveat for caveat in track.caveats if caveat.startswith("psi"))
    assert "at 2 steps, between Mon 3 Feb 2025 01:00 UTC and Mon 3 Feb 2025 02:00 UTC: warming up" in before
    assert "at 2 steps, between Mon 24 Feb 2025 15:30 UTC and Tue 25 Feb 2025 15:30 UTC: predictions stopped" in after


def test_a_backtest_of_a_thousand_models_puts_those_that_paged_first(browser, tmp_path):
    tracks = replay(load_config(large_fleet(tmp_path, 1000)), [NOW - HOUR, NOW])
    (tmp_path / "report.html").write_text(tracks_html(tracks))
    with opened(browser, (tmp_path / "report.html").as_uri()) as page:
        assert_fits(page)
        assert (page.locator(".long tbody tr").count(), page.locator("h2").count()) == (1000, 25)
        assert text_of(page, "h2") == "recommendations-0999"


def test_an_axis_spells_out_millions():
    chart = line_chart("Rows", [0, DAY], [Line("rows", [0, 1_500_000])])
    assert re.findall(r'class="y"[^>]*>([^<]*)', chart) == ["0", "500k", "1M", "1.5M"]


def test_a_simulation_has_totals_a_winner_and_marks(browser, tmp_path):
    assert main(["simulate", "--scenario", "concept-drift", "--seed", "1", "--plot", str(tmp_path / "plot.html")]) == 0
    with opened(browser, (tmp_path / "plot.html").as_uri()) as page:
        assert_fits(page)
        rows = [row.split("\t") for row in page.locator("table").first.locator("tbody tr").all_inner_texts()]
        assert text_of(page, ".lead").startswith(min(rows, key=lambda row: float(row[1]))[0])
        assert "After the change at row 1,500" in text_of(page)
        for name, _, _, alarms, retrains in rows:
            chart = page.locator(f"section:has(h2:text-is('{name}')) figure").first
            counts = [chart.locator(f"[title^='{kind}']").count() for kind in ("change: row 1,500", "alarm", "retrain")]
            assert (counts, chart.locator("path.solid").count()) == ([1, int(alarms), int(retrains)], 1)
