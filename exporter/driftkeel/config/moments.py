"""The moments that a command or a program gives beside a config."""

from collections.abc import Collection
from datetime import date

from driftkeel.config.root import Config
from driftkeel.errors import ConfigError
from driftkeel.times import seconds_of


def moment_for(config: Config, moment: date | str | float | None, only: Collection[str] | None = None) -> float | None:
    """Seconds since 1970. A time without a zone is in that of the models, as their rows' times are."""
    if moment is None:
        return None
    zones = {model.timezone for name, model in config.models.items() if not only or name in only}
    if config.discovered and not (only and config.models.keys() >= set(only)):
        zones.add(config.discovered.timezone)
    seconds, *others = {seconds_of(moment, zone) for zone in zones or ["UTC"]}
    if others:
        raise ConfigError(
            f"{moment} has no zone, and the models are in {' and '.join(sorted(zones))}; add one, such as Z or +02:00"
        )
    return seconds
