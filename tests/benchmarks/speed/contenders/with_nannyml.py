"""NannyML has neither PSI nor log loss: its Jensen-Shannon distance on one chunk, and numpy."""

import nannyml

from tests.benchmarks.speed.contenders.frames import log_loss, run


def judge(baseline, current, numeric, categorical):
    calculator = nannyml.UnivariateDriftCalculator(
        column_names=numeric + categorical,
        treat_as_categorical=categorical,
        continuous_methods=["jensen_shannon"],
        categorical_methods=["jensen_shannon"],
        chunk_number=1,
    )
    distances = calculator.fit(baseline).calculate(current).to_df()
    return distances["score", "jensen_shannon", "value"].iloc[-1], log_loss(current) / log_loss(baseline)


run("nannyml", judge)
