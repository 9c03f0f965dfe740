"""PromQL that several panels need. `scope` is a list of label matchers."""

from grafana.generator.vocabulary import RANK, RETRAINS

VERSION = "model, version"
LEARNING = "driftkeel_learning_end_timestamp_seconds"
# On the Model dashboard, a chart over time has one line across the versions. Other panels show the chosen one.
MODEL = 'model="$model"'
CHOSEN = 'model="$model", version="$version"'


def top(metric: str, scope: str, by: str = VERSION) -> str:
    """Without the labels that name the exporter, so that a restart or a move draws no second line."""
    return f"max by ({by}) ({metric}{{{scope}}})"


def across(metric: str, worst: str = "max") -> str:
    """One line through all versions of the model. Where several serve, that of the worst."""
    return f"{worst}({metric}{{{MODEL}}})"


def retired(scope: str) -> str:
    """In milliseconds: when each version that is no longer judged last was. A silent exporter retires none."""
    last = f"max by ({VERSION}) (max_over_time(driftkeel_last_evaluation_timestamp_seconds{{{scope}}}[$__range]))"
    return f"1000 * {last} unless on ({VERSION}) (driftkeel_model_info or model:driftkeel_info:last_known)"


def loss_ratio(scope: str) -> str:
    kinds = ("outcome_logloss_ratio", "driftkeel_outcome_error_rate_ratio", "driftkeel_outcome_absolute_error_ratio")
    return f"({' or '.join(top(kind, scope) for kind in kinds)})"


def leading_ratio(scope: str) -> str:
    """While outcomes drift, the ratio since the change, since the window's may still look harmless."""
    return f"({top('driftkeel_outcome_ratio_since_onset', scope)} or {loss_ratio(scope)})"


def skill_left(scope: str) -> str:
    return f"clamp({top('driftkeel_outcome_skill_ratio', scope)}, 0, 1)"


def onset(scope: str) -> str:
    """In milliseconds. Once a change has left the window, the exporter reports the window's start: look back then."""
    now = f"driftkeel_drift_onset_timestamp_seconds{{{scope}}}"
    inside = f"{now} > 0.98 * driftkeel_window_start_timestamp_seconds + 0.02 * driftkeel_window_end_timestamp_seconds"
    sudden = f'driftkeel_drift_onset_timestamp_seconds{{signal="shift", {scope}}}'
    stop = f"driftkeel_last_prediction_timestamp_seconds{{{scope}}} and on ({VERSION}) {_stopped(scope)}"
    return f"1000 * min by ({VERSION}) ({sudden} or {inside} or min_over_time({now}[$__range]) and {now} or {stop})"


def unreported(scope: str) -> str:
    """Models that the rules remember from an exporter that has gone silent."""
    return f"(model:driftkeel_info:last_known{{{scope}}} unless on (model) driftkeel_model_info)"


def rank(scope: str, by: str) -> str:
    """The most urgent state, as its number in RANK. A signal that is quiet as usual leaves only its other states' 0."""
    quiet = f'driftkeel_signal_reason{{reason="usually_quiet", {scope}}} == 1'
    states = [
        f'{number} * driftkeel_signal_state{{state="{state}", {scope}}}'
        + (f" unless on ({VERSION}, signal) {quiet}" if state == "insufficient" else "")
        for state, number in RANK.items()
        if state not in ("usually_quiet", "unreported")
    ]
    # A window goes on reading stable for days after its input or its labels have broken.
    untrusted = f"{_broken(scope)} or {_stalled(scope)}"
    others = f"{RANK['insufficient']} * ({untrusted}) or {RANK['unreported']} * {unreported(scope)}"
    return f"max by ({by}) ({' or '.join(states)} or {others})"


def _broken(scope: str) -> str:
    return f"driftkeel_input_broken{{{scope}}} == 1"


def _stopped(scope: str) -> str:
    return f'driftkeel_signal_reason{{reason="predictions_stopped", {scope}}} == 1'


def _stalled(scope: str) -> str:
    return f"driftkeel_label_feed_stalled{{{scope}}} == 1"


def verdict(signal: str, scope: str) -> str:
    """A key of VERDICTS, in a label that is named after the signal."""
    own = f'signal="{signal}", {scope}'
    untrusted = {
        "psi": [(_broken(scope), "=broken_input")],
        "outcome": [(_stopped(scope), "reason"), (_stalled(scope), "=labels_stalled")],
    }
    return _first_of(
        signal,
        (f'driftkeel_signal_reason{{reason="warming_up", {own}}} == 1 and on ({VERSION}) {LEARNING}', "=learning"),
        (f"driftkeel_signal_reason{{{own}}} == 1", "reason"),
        (f'driftkeel_signal_state{{state="drift", {own}}} == 1', "state"),
        *untrusted.get(signal, ()),
        (f"driftkeel_signal_state{{{own}}} == 1", "state"),
        (f"driftkeel_model_info{{{scope}}}", "=unlabeled" if signal == "outcome" else "=unjudged"),
        (unreported(scope), "=unreported"),
    )


def cause(scope: str) -> str:
    """A key of CAUSES, in the label `cause`. Only scores have a diagnosis."""
    drifts = f'driftkeel_signal_state{{signal="outcome", state="drift", {scope}}} == 1'
    task = f'driftkeel_model_info{{task!="binary", {scope}}} and on ({VERSION}) {drifts}'
    broken = f"{_broken(scope)} and on ({VERSION}) {drifts}"
    diagnosed = f"driftkeel_outcome_cause{{{scope}}} == 1"
    return _first_of("cause", (broken, "=broken_input"), (diagnosed, "cause"), (task, "task"))


def retrain(scope: str) -> str:
    """A key of RETRAINS, in the label `request`."""
    sending = f'on ({VERSION}) driftkeel_retrain_state{{state="sending", {scope}}} == 1'
    return _first_of(
        "request",
        (f"driftkeel_retrain_stopped{{{scope}}} == 1", "=stopped"),
        (f"driftkeel_retrain_held{{{scope}}} == 1", "reason"),
        (f"driftkeel_retrain_paused{{{scope}}} == 1 and {sending}", "=paused"),
        (f"driftkeel_retrain_delivery_failures{{{scope}}} > 0 and {sending}", "=failing"),
        (f'driftkeel_retrain_state{{state=~"held|sending|delivered", {scope}}} == 1', "state"),
        (f"driftkeel_retrain_paused{{{scope}}} == 1", "=paused"),
        (f"driftkeel_retrain_state{{{scope}}} == 1", "state"),
        (f'driftkeel_model_info{{retrain="off", {scope}}}', "=off"),
        (f"driftkeel_model_info{{{scope}}}", "=idle"),
    )


def retrain_code(scope: str) -> str:
    """The position of that key in RETRAINS, since a timeline draws values and not labels."""
    table = " or ".join(
        f'label_replace(vector({code}), "request", "{key}", "", "")' for code, key in enumerate(RETRAINS)
    )
    return f"max by (version) ({retrain(scope)} * on (request) group_left () ({table}))"


def _first_of(label: str, *choices: tuple[str, str]) -> str:
    """For each version, a word from the first query that has it: a label's value, or the text after `=`."""
    parts = [
        f'label_replace({query}, "{label}", "{word[1:]}", "", "")'
        if word.startswith("=")
        else f'label_replace({query}, "{label}", "$1", "{word}", "(.*)")'
        for query, word in choices
    ]
    return f"group by ({VERSION}, {label}) ({f' or on ({VERSION}) '.join(parts)})"


def worst(query: str, count: int, by: str) -> str:
    """The same few series over the whole range. A plain topk would pick anew at each step."""
    history = f"({query})[$__range:$__interval] @ end()"
    # The mean settles ties, which would otherwise fall differently at each refresh.
    return f"({query}) and on ({by}) topk({count}, max_over_time({history}) + avg_over_time({history}) / 100)"
