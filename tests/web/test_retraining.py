"""What the status page says of retrain requests, and of their absence."""

import contextlib
import html
import json
import re
import time
from dataclasses import replace

import numpy as np
import pytest

from driftkeel.cli.main import main
from driftkeel.config.loading import load_config
from driftkeel.errors import ConfigError
from driftkeel.retrain.progress import progress_of
from driftkeel.retrain.requests import FLEET
from driftkeel.store.request import Retrains, Stage
from driftkeel.store.shard import Shard
from driftkeel.times import iso_time
from driftkeel.web.app import create_app
from driftkeel.web.status.page import render_status
from driftkeel.web.status.retraining import Retraining
from driftkeel.wording import moment
from tests.support.files.logs import write_csv
from tests.support.running.owner import Owner
from tests.support.services.exporter import SHIFTED, TOKEN, USUAL, baseline_of
from tests.support.services.target import Target, answer


def at(time):
    return moment(time, time, seconds=True)


@pytest.fixture
def start(site):
    with contextlib.ExitStack() as stack:

        def start(model, paused=False, **settings):
            site.configure({"m": model}, **settings)
            owner = Owner(site.config)
            stack.callback(owner.close)
            if paused:
                owner.exporter.requests.pause(FLEET, owner.clock.now())
            owner.settle()
            return owner

        yield start


def shown(owner, part="", model=None):
    """The text of the page, or of the section whose id begins so."""
    page = render_status(owner.exporter.snapshot, {"model": model} if model else {}, owner.clock.now())
    markup = re.search(rf'<section id="{part}.*?</section>' if part else "<body>.*<script>", page, re.DOTALL)[0]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


def latest(owner):
    return owner.exporter.requests["m"].requests[-1]


def test_a_released_request_shows_when_it_was_delivered(site, start):
    owner = start(site.model(trigger="direct"), paused=True)
    opened = owner.clock.now()
    assert f"paused since {at(opened)}" in shown(owner, "requests")
    owner.exporter.requests.resume(FLEET)
    owner.settle(20)
    assert f"delivered since {at(opened + 20)} drift of v1 {at(opened)}" in shown(owner, "requests")


def test_the_page_and_the_list_say_since_when_a_request_fails_or_is_paused(site, start, capfd):
    def standing(name, since):
        main(["retrain", "list", "-c", str(site.config)])
        assert re.search(rf"drift +{name} +{iso_time(since)} ", capfd.readouterr().out)
        assert f"What happened {name} since {at(since)}" in shown(owner, "requests")

    with Target(usual=answer(503)) as failing:
        site.target_url = failing.url
        owner = start(site.model(trigger="direct"))
        opened = owner.clock.now()
        owner.settle(1.5)
    standing("failing", opened)
    assert re.search(r"Delivery has failed 2 times: .*503.* The next try is in 2 seconds, at ", shown(owner))
    owner.clock.advance(1)
    for later, model in enumerate(("m", "m", FLEET)):
        owner.exporter.requests.pause(model, opened + 2.5 + later)
    owner.settle(3)
    standing("paused", opened + 2.5)
    assert "`driftkeel retrain resume m` ends that" in shown(owner, "requests")


def test_a_pause_that_was_stored_without_its_time_is_given_none(site, start):
    request = latest(start(site.model(trigger="direct"), paused=True))
    assert progress_of(request, {FLEET: Retrains(paused=True)}, None, 0)[:2] == ("paused", None)
    assert "The pause is over" in progress_of(request, {}, None, 0).text


@pytest.mark.parametrize("paused", ["m", FLEET])
def test_a_resume_does_not_wait_for_the_next_evaluation(site, start, target, paused):
    site.configure({"m": site.model(trigger="direct")})
    main(["retrain", "pause", *filter(None, [paused]), "-c", str(site.config)])
    owner = start(site.model(trigger="direct"), interval="10m")
    judged = owner.exporter.snapshot.verdicts["m"]
    assert target.calls == []
    main(["retrain", "resume", *filter(None, [paused]), "-c", str(site.config)])
    owner.settle(1)
    assert (latest(owner).state, len(target.calls)) == ("delivered", 1)
    assert owner.exporter.snapshot.verdicts["m"] is judged


def test_a_hold_follows_a_pause_at_once_and_still_awaits_its_alert(site, start, target):
    def holds():
        owner.settle(1)
        return [one.labels["reason"] for one in owner.metrics().find("driftkeel_retrain_held")]

    owner = start(site.model(), paused=True, interval="10m")
    requests, (verdict,) = owner.exporter.requests, owner.exporter.snapshot.verdicts["m"]
    owner.clock.advance(1)
    requests.notify([(verdict, owner.exporter.snapshot.config.models["m"].retrain)], owner.clock.now())
    assert holds() == ["paused"]
    requests.resume(FLEET)
    assert (holds(), target.calls) == (["awaiting_alert"], [])
    requests.pause("m", owner.clock.now())
    assert holds() == ["paused"]


@pytest.mark.parametrize(
    ("changes", "settings", "words"),
    [
        ({"retrain": None}, {}, "the config has no retrain.url"),
        ({}, {}, "Waiting for Alertmanager"),
        ({}, {"api": {}}, "the config has no api.token_file"),
        ({}, {"paused": True}, "An operator has paused retraining"),
    ],
)
def test_a_drifting_model_without_a_request_says_why(site, start, changes, settings, words):
    assert words in shown(start(site.model() | changes, **settings)).partition("No request is open.")[2]


def test_after_a_rejection_it_says_when_the_next_attempt_may_come(site, start):
    owner = start(site.model(trigger="direct", cooldown="10s"))
    owner.exporter.requests.report(latest(owner), Stage.REJECTED, "<b>no better</b>", owner.clock.now())
    owner.settle(1)
    assert re.search(r"The next attempt may come from \w+ \d+ \w+ [\d:]+ UTC, and needs twice the rows", shown(owner))
    assert "<b>no better</b>" in shown(owner, "requests")
    owner.settle(10)
    assert "The next attempt needs twice the rows" in shown(owner)
    own = Retraining(owner.exporter.snapshot, "m", owner.clock.now())
    assert [own.progress(replace(latest(owner), reason=why)).tone for why in ("drift", "refine")] == [
        "rejected",
        "neutral",
    ]


def log_versions(site, *parts):
    """Each part is a version, its shares, and the seconds ago between which it served."""
    rows = [
        (time.time() - first + (first - last) * row / 1000, version, name)
        for version, shares, first, last in parts
        for classes in [[name for name, share in shares.items() for _ in range(round(10 * share))]]
        for row, name in enumerate(classes * 100)
    ]
    write_csv(
        site.folder / "drifted.csv", **dict(zip(("time", "version", "class"), zip(*rows, strict=True), strict=True))
    )


def test_a_healthy_canary_does_not_show_the_other_versions_retrain(site, start):
    log_versions(site, ("v1", SHIFTED, 3000, 10), ("v2", USUAL, 3000, 10))
    both = [{"distribution": USUAL, "version": version} for version in ("v1", "v2")]
    owner = start(site.model(trigger="direct") | {"baseline": both})
    assert ("Retrain held" in shown(owner, "version-v1"), "Retrain none" in shown(owner, "version-v2")) == (True, True)
    assert ["retrain request" in shown(owner, f"version-{version}") for version in ("v1", "v2")] == [True, False]
    held = [owner.metrics().value("driftkeel_retrain_state", state="held", version=one) for one in ("v1", "v2")]
    assert held == [1, None]


def test_a_promotion_is_listed_and_warns_of_nothing(site, start):
    log_versions(site, ("v1", SHIFTED, 3000, 1500))
    owner = start(site.model(trigger="direct"))
    owner.exporter.change_baseline("m", baseline_of(SHIFTED, "v2", effective_from=time.time() - 1500), None)
    log_versions(site, ("v1", SHIFTED, 3000, 1500), ("v2", SHIFTED, 1500, 10))
    owner.settle(2)
    assert ("m v2 stable" in shown(owner), "no baseline" in shown(owner)) == (True, False)
    assert ("promoted" in shown(owner, "requests"), "Retrain retrained, none since" in shown(owner)) == (True, True)
    assert re.search(r"v2 the API [\w :]+ UTC in force v1 the config the start \w+ \d", shown(owner, "baselines"))


def test_a_retrained_version_that_predicts_no_longer_waits_to_be_deployed(site, start):
    log_versions(site, ("v1", SHIFTED, 3000, 10))
    owner = start(site.model(trigger="direct"))
    owner.exporter.change_baseline("m", baseline_of(SHIFTED, "v2", effective_from=time.time() - 600), None)
    owner.settle(2)
    assert "waits to be deployed" in shown(owner, "version-v1")
    log_versions(site, ("v1", SHIFTED, 3000, 10), ("v2", SHIFTED, 500, 10))
    owner.settle(2)
    assert "The retrained version v2 has made 1,000 predictions" in shown(owner, "version-v1")
    assert "deploy" not in shown(owner)


def test_a_shard_says_where_its_other_models_are(site):
    site.configure({"m": site.model()})
    owner = Owner(site.config)
    own = Shard.of("m", 2).index
    owner.exporter.snapshot = replace(owner.exporter.snapshot, shard=Shard(1 - own, 2), verdicts={})
    assert f"m is monitored by shard {own}/2" in shown(owner, model="m")
    assert f"only shard {1 - own}/2" in shown(owner)
    owner.close()


@pytest.mark.parametrize("url", ["javascript:alert(1)", "https://admin:hunter2@grafana", "grafana:3000"])
def test_an_address_that_the_page_must_not_link_to_is_refused(site, url):
    site.configure(grafana_url=url)
    with pytest.raises(ConfigError, match="grafana_url: write it as") as refusal:
        load_config(site.config)
    assert "hunter2" not in str(refusal.value)


def test_a_model_that_is_not_there_or_not_yet_judged_says_so(site):
    site.configure()
    owner = Owner(site.config)
    assert "m not evaluated" in shown(owner)
    assert "There is no model named <i>" in shown(owner, model="<i>")
    owner.close()


def test_discovered_models_are_listed_once_they_are_found(site):
    write_csv(
        site.folder / "all.csv", time=time.time() - np.arange(600), model=["x", "y"] * 300, score=np.arange(600) / 600
    )
    defaults = {"baseline": {"learn": "7d"}, "predictions": {"file": "all.csv"}, "columns": {"model": "model"}}
    site.config.write_text(json.dumps({"discover": True, "defaults": defaults}))
    owner = Owner(site.config)
    assert "No model has been discovered yet" in shown(owner)
    owner.settle()
    assert re.search(r"all 2 2 learning .* x learning .* y learning", shown(owner))
    owner.close()


def test_a_result_is_taken_for_a_request_that_another_replica_has_just_sent(site, start):
    idle = start(site.model())
    sent = latest(start(site.model(trigger="direct")))
    assert idle.exporter.snapshot.retrains.get("m", Retrains()).find(sent.id) is None
    client, path = create_app(idle.exporter).test_client(), "/api/v1/retrains/{}/result"
    idle.inbox.call = lambda work: work()
    known, unknown = (
        client.post(path.format(name), json={"status": "failed"}, headers={"Authorization": f"Bearer {TOKEN}"})
        for name in (sent.id, "none")
    )
    assert (known.json.get("state"), unknown.status_code) == ("failed", 404)
