"""PSI and log loss from one Evidently report."""

from evidently import BinaryClassification, DataDefinition, Dataset, Report
from evidently.metrics import LogLoss, ValueDrift

from tests.benchmarks.speed.contenders.frames import log_loss, run


def judge(baseline, current, numeric, categorical):
    definition = DataDefinition(
        numerical_columns=numeric,
        categorical_columns=categorical,
        classification=[BinaryClassification(target="label", prediction_probas="score")],
    )
    report = Report([*(ValueDrift(column=name, method="psi") for name in numeric + categorical), LogLoss()])
    datasets = (Dataset.from_pandas(frame, data_definition=definition) for frame in (current, baseline))
    values = [metric["value"] for metric in report.run(*datasets).dict()["metrics"]]
    return values[0], values[-1] / log_loss(baseline)


run("evidently", judge)
