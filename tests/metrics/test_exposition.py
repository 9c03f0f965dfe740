from driftkeel.metrics.exposition import assemble, render
from driftkeel.metrics.metric import Metric
from tests.support.running.command import Exposition

GAUGE, COUNTER = Metric("score", "A score.", ("model",)), Metric("sent_total", "Requests.", ("model",), "counter")


def test_parts_join_into_one_family_for_each_metric_and_any_text_is_a_label():
    names = ['a "b" \\ %s 0.0\n# HELP c 100%', "half \ud800"]
    text = assemble(
        render([(GAUGE, {"model": name}, 0.1 + 0.2), (COUNTER, {"model": name}, 3)]) for name in names
    ).decode()
    assert [line for line in text.splitlines() if line.startswith("# TYPE")] == [
        "# TYPE score gauge",
        "# TYPE sent_total counter",
    ]
    assert {one.labels["model"]: one.value for one in Exposition(text).find("score")} == {
        names[0]: 0.1 + 0.2,
        "half ?": 0.1 + 0.2,
    }


def test_only_what_has_changed_is_formatted_again():
    earlier = render([(GAUGE, {"model": "m"}, -1), (COUNTER, {"model": "m"}, 3)])
    later = render([(GAUGE, {"model": "m"}, -2), (COUNTER, {"model": "m"}, 3)], earlier)
    assert later[COUNTER] is earlier[COUNTER]
    assert later[GAUGE].lines == b'score{model="m"} -2.0\n'
    assert render([(GAUGE, {"model": "n"}, -2)], later)[GAUGE].lines == b'score{model="n"} -2.0\n'
