"""Starting, reloading, sharding and stopping the real process."""

import os
import socket
import subprocess

import pytest

from driftkeel.store.shard import Shard
from tests.support.services.servers import debian_program, free_port, wait_for
from tests.support.services.target import Target, answer, hang

RELOADED = "driftkeel_config_last_reload_successful"


def on_hung_source(site, source):
    return site.model() | {"predictions": {"url": f"{source.url}/log.csv", "timeout": "10m"}}


def test_a_changed_config_is_taken_up_and_a_bad_one_is_not(site):
    site.configure({"m": site.model(), "gone": site.model()}, interval="1h")
    with site.serve() as served:
        served.alert("gone")
        site.config.write_text("models: {m: {windwo: 1d}}")
        served.await_value(RELOADED, 0)
        assert served.metrics().state("psi", model="gone") == "drift"
        assert "did you mean window" in served.log.read_text()

        site.configure({"m": site.model(), "new": site.model("steady.csv")}, interval="1h")
        served.await_state("stable", "new")
        served.await_value(RELOADED, 1)
        assert [sample for sample in served.metrics().samples if sample.labels.get("model") == "gone"] == []

        site.configure(state_dir="elsewhere")
        served.reload()
        served.await_value(RELOADED, 0)
        assert "state_dir cannot change" in served.log.read_text()


def test_sighup_evaluates_at_once(site):
    site.configure(interval="1h")
    with site.serve() as served:
        (site.folder / "steady.csv").replace(site.folder / "drifted.csv")
        served.reload()
        served.await_state("stable")


def test_a_model_that_leaves_the_config_and_returns_is_not_retrained_again(site, target):
    with site.serve() as served:
        served.alert()
        served.await_request("delivered")
        for name in ("other", "m"):
            site.configure({name: site.model()})
            served.reload()
            served.await_state("drift", name)
        assert served.result_of() == "duplicate"
    assert len(target.calls) == 1


def test_hung_sources_delay_no_other_model_and_their_scores_are_withdrawn(site):
    with Target(usual=answer(200, (site.folder / "drifted.csv").read_bytes())) as source, Target(usual=hang) as dead:
        hung = {f"hung{n}": site.model() | {"predictions": {"url": f"{dead.url}/{n}.csv"}} for n in range(12)}
        site.configure({**hung, "stuck": on_hung_source(site, source), "m": site.model()})
        with site.serve("--stale-after", "1s", wait="/-/healthy") as served:
            served.await_state("drift", "stuck")
            usual, source.usual = source.usual, hang
            for model in ("stuck", "hung0"):
                served.await_value("driftkeel_signal_reason", 1, model=model, signal="psi", reason="stale")
            assert served.value("psi_score", model="stuck") is None
            assert [served.alert(model).status_code for model in ("stuck", "hung0")] == [503, 503]
            served.await_cycles()
            assert len(dead.calls) == len(hung)

            source.usual = usual
            served.reload()
            served.await_state("drift", "stuck")


def test_an_alert_before_the_first_verdict_is_to_be_sent_again(site):
    with Target(usual=hang) as source:
        site.configure({"m": on_hung_source(site, source)})
        with site.serve(wait="/-/healthy") as served:
            assert served.alert().status_code == 503
            assert served.call("GET", "/-/ready").status_code == 503
            assert served.value("driftkeel_models") == 1


def test_sigterm_ends_it_with_a_hung_source_and_target_and_the_request_goes_on_later(site, target):
    target.script.append(hang)
    with Target(usual=hang) as source:
        site.configure({"m": site.model(trigger="direct"), "hung": on_hung_source(site, source)})
        with site.serve(wait="/-/healthy") as served:
            wait_for(lambda: target.calls and source.calls)
            served.process.terminate()
            assert served.process.wait(12) == 0
        with site.serve(wait="/-/healthy") as served:
            served.await_request("delivered")
    assert target.calls[0].content == target.calls[1].content


def test_sigterm_waits_for_the_answer_to_a_delivery(site, target):
    target.usual = answer(200, after=0.5)
    with site.serve() as served:
        served.alert()
        wait_for(lambda: target.calls)
    assert "delivered" in site.command("retrain").stdout


def test_no_temporary_file_outlives_it_and_its_successor(site):
    scratch = site.folder / "tmp"
    scratch.mkdir()
    environment = os.environ | {"TMPDIR": str(scratch)}
    with site.serve(env=environment) as served:
        served.process.kill()
    assert list(scratch.iterdir())
    with site.serve(env=environment):
        pass
    assert list(scratch.iterdir()) == []


def test_shards_split_the_models_and_refuse_each_others_alerts(site, target):
    names = [f"model-{number}" for number in range(8)]
    site.configure({name: site.model() for name in names})
    with site.serve("--shard", "0/2") as first, site.serve("--shard", "1/2") as second:
        for index, (own, other) in enumerate([(first, second), (second, first)]):
            infos = own.metrics().find("driftkeel_model_info", shard=str(index))
            assert {info.labels["model"] for info in infos} == set(filter(Shard(index, 2).owns, names)) != set()
            assert other.alert(infos[0].labels["model"]).status_code == 421
            assert own.result_of(infos[0].labels["model"]) == "accepted"
            own.await_request("delivered", infos[0].labels["model"])
        for overlapping in ("0/1", "1/2", "2/3"):
            refused = site.command("serve", "--shard", overlapping, "--listen", f"127.0.0.1:{free_port()}")
            assert (refused.returncode, "another driftkeel process" in refused.stderr) == (2, True)
    with site.serve() as merged:
        assert merged.alert(*(body["model"] for body in target.bodies())).json()["results"] == ["duplicate"] * 2


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--shard", "2/2"], "the first is 0/3"),
        (["--listen", "9794"], "try 127.0.0.1:9794"),
        (["--listen", "127.0.0.1:TAKEN"], "choose another with --listen"),
    ],
)
def test_a_bad_call_says_how_to_mend_it(site, flags, message):
    site.configure()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = site.command("serve", *(flag.replace("TAKEN", str(taken.getsockname()[1])) for flag in flags))
    assert (result.returncode, message in result.stderr) == (2, True)


def test_the_token_is_made_only_on_request_and_can_be_rotated(site):
    path = site.folder / "token"
    path.unlink()
    site.configure()
    assert "--create-token" in site.command("serve", "--listen", f"127.0.0.1:{free_port()}").stderr
    with site.serve("--create-token") as served:
        made = path.read_text().strip()
        assert path.stat().st_mode & 0o777 == 0o600
        assert served.alert(token=made).ok
        path.write_text("rotated")
        assert (served.alert(token=made).status_code, served.alert(token="rotated").status_code) == (401, 200)
        path.write_text("")
        assert served.alert(token=" ").status_code == 503


def test_promtool_accepts_the_exposition(site):
    promtool = debian_program("promtool", package="prometheus")
    site.configure({'m "\\ é': site.model(trigger="direct")})
    with site.serve() as served:
        served.await_request("delivered", None)
        text = served.call("GET", "/metrics").content
    result = subprocess.run([promtool, "check", "metrics"], input=text, capture_output=True)
    assert result.returncode == 0, result.stderr
