"""Keeps a model's id column out of its baselines, whoever made them."""

from dataclasses import replace

from driftkeel.baselines.baseline import Baseline
from driftkeel.config.model import Model
from driftkeel.config.rows import column_key


def without_id_features(baseline: Baseline, model: Model) -> Baseline:
    """The categories of such a feature, or the edges of its bins, would be ids."""
    own = [getattr(source, "columns", None) for source in (model.predictions, *model.baseline)]
    ids = {column_key(model.columns.under(names).id) for names in (None, *own)}
    kept = {name: feature for name, feature in baseline.features.items() if column_key(name) not in ids}
    return replace(baseline, features=kept)
