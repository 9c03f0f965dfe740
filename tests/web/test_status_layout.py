"""The status page in a browser, on a phone and on a desk."""

from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.files.incidents import FEATURES, LONG_CLASSES, NOW, large_fleet, serving, troubled_models
from tests.support.files.logs import write_config
from tests.support.running.owner import Owner
from tests.support.services.browser import DESKTOP, PHONE, layout_faults, opened, text_of
from tests.support.services.exporter import SHIFTED, Site

widths = pytest.mark.parametrize("width", [PHONE, DESKTOP])


def settled(config):
    owner = Owner(config, NOW)
    owner.settle()
    return owner


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("troubled")
    owner = settled(write_config(folder, troubled_models(folder), grafana_url="https://grafana.example.com/g/"))
    owner.clock.advance(25)
    with serving(owner.exporter) as url:
        yield url
    owner.close()


@pytest.fixture(scope="module", params=[3, 1000])
def fleet(request, tmp_path_factory):
    owner = settled(large_fleet(tmp_path_factory.mktemp("fleet"), request.param))
    with serving(owner.exporter) as url:
        yield url, request.param
    owner.close()


def names(page):
    return page.locator(".fleet a")


@widths
def test_a_fleet_fits_and_can_be_searched(browser, fleet, width):
    url, size = fleet
    with opened(browser, url, width) as page:
        assert layout_faults(page) == []
        assert (names(page).count(), names(page).first.inner_text()) == (
            min(size, 100),
            f"recommendations-{size - 1:04}",
        )
        assert text_of(page, "#states") == f"all {size:,} 1 drift {size - 1} stable"
        page.get_by_label("Search").fill("0001 RECOMM")
        expect(names(page)).to_have_text(["recommendations-0001"])
        page.get_by_label("Team").select_option("growth")
        expect(page.locator("#models")).to_contain_text("No model matches")
        page.goto(url + "?team=risk&page=99")
        assert names(page).last.inner_text() == f"recommendations-{range(1, size, 3)[-1]:04}"
        page.goto(url)
        page.get_by_role("link", name="1 drift").click()
        expect(names(page)).to_have_count(1)
        names(page).click()
        expect(page.locator(".lead").first).to_contain_text("The class mix shifted")
        assert layout_faults(page) == []


def test_the_search_needs_no_script(browser, troubled):
    with opened(browser, troubled, java_script_enabled=False) as page:
        page.get_by_label("Search").fill("support")
        page.get_by_label("Search").press("Enter")
        expect(names(page)).to_have_text(["shifted"])


@widths
def test_every_trouble_fits(browser, troubled, width):
    with opened(browser, troubled, width) as page:
        assert layout_faults(page) == []
        for name in names(page).all_inner_texts():
            page.goto(f"{troubled}?model={name}")
            assert (name, layout_faults(page)) == (name, [])


def test_each_row_leads_with_what_caused_its_state(browser, troubled):
    with opened(browser, troubled) as page:
        assert names(page).all_inner_texts()[-3:] == ["dead", "new", "steady"]
        row = {name: text_of(page, f"[id^='row-{name}:']") for name in names(page).all_inner_texts()}
        assert "Judged Tue 25 Feb 15:30:00 UTC" in text_of(page, "header")
    assert "AUC 0.23, was 0.79 drift · since Mon 24 Feb 16:00 UTC" in row["reversed"]
    assert "log loss" not in row["reversed"]
    assert row["dead"].startswith("dead v7 stopped")
    assert "by Sat 22 Feb 16:00 UTC" in row["dead"]
    assert row["stuck"].endswith("The input looks broken: the output is stuck at 0.5, since Fri 21 Feb 16:00 UTC.")
    # Neither has a version, and a hash is none.
    assert (row["new"].split()[1], row["shifted"].split()[1]) == ("learning", "drift")


def test_the_figures_of_a_dead_feed_and_of_a_new_model_name_the_days_that_have_rows(browser, troubled):
    with opened(browser, f"{troubled}?model=dead") as page:
        text = text_of(page)
        assert text_of(page, ".lead").startswith("Predictions stopped by Sat 22 Feb 16:00 UTC")
    assert ("in the 4 days up to Sat 22 Feb 16:00 UTC" in text, "last 7 days" in text) == (True, False)
    with opened(browser, f"{troubled}?model=new") as page:
        assert "In the last 2 days" in text_of(page)


def test_a_models_page_has_every_figure_with_its_span(browser, troubled):
    with opened(browser, troubled + "?model=reversed") as page:
        assert "Since Mon 24 Feb 16:00 UTC In the last 7 days Baseline AUC 0.226 0.685 0.787" in text_of(page)
        link = page.get_by_role("link", name="Grafana").get_attribute("href")
        assert link == "https://grafana.example.com/g/d/driftkeel-model?var-model=reversed"
        assert page.locator("figure [title='change began: Mon 24 Feb 2025 16:00 UTC']").count() == 5
        page.goto(troubled + "?model=drifted")
        changes = [text_of(page, f"tr:has-text('{name}')") for name in FEATURES]
        assert [("moved" in one, "↗ 12." in one) for one in changes] == [(True, True)] * 5 + [(False, False)]
        page.goto(troubled + "?model=shifted")
        assert sorted(page.locator(".long td.name").all_inner_texts()) == sorted(LONG_CLASSES)
        page.goto(troubled + "?model=stuck")
        assert "harder cases" not in text_of(page)
        page.goto(troubled + "?model=new")
        assert page.locator("th", has_text="Baseline").count() == 0


def test_a_refresh_keeps_focus_and_selection_and_outlives_the_exporter(browser, tmp_path):
    site = Site(tmp_path, "http://127.0.0.1/unused")
    site.log("second.csv", {"a": 0.6, "b": 0.3, "c": 0.1})
    models = {"first": site.model("steady.csv"), "second": site.model("second.csv")}
    site.configure(models, interval="1s")
    owner = Owner(site.config)
    owner.settle()
    server = serving(owner.exporter)
    url = server.__enter__()
    with opened(browser, url) as page:
        names(page).last.focus()
        names(page).last.select_text()
        site.log("second.csv", SHIFTED)
        owner.settle(2)
        page.clock.run_for(5000)
        expect(names(page)).to_have_text(["second", "first"])
        assert page.evaluate("[getSelection().toString(), document.activeElement.innerText]") == ["second", "second"]
        assert page.title().startswith("1 drift")
        server.__exit__(None, None, None)
        page.clock.run_for(5000)
        expect(page.get_by_role("alert")).to_contain_text("The exporter does not answer")
        assert names(page).count() == 2
        with serving(owner.exporter, urlsplit(url).port):
            page.clock.run_for(5000)
            expect(page.locator("#offline")).to_be_hidden()
    owner.close()
