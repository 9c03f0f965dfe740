"""Copy baselines, retrain requests and pauses from the state folder into the database that `store` names.

Stop the exporter first. The folder is left as it is.
"""

import argparse
from contextlib import closing
from pathlib import Path

from driftkeel.cli.options import add_config
from driftkeel.config.loading import load_config
from driftkeel.errors import ConfigError
from driftkeel.store.migration import migrate
from driftkeel.store.store import Store
from driftkeel.wording import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    parser.add_argument("folders", metavar="FOLDER", nargs="*", type=Path, help="one per shard (default: state_dir)")
    parser.add_argument("--overwrite", action="store_true", help="replace other records that the database has")


def run(arguments: argparse.Namespace) -> int:
    config = load_config(arguments.config)
    if config.store is None:
        raise ConfigError("store is missing; add store: postgresql://... to the config")
    with closing(Store.of(config)) as target:
        models = migrate(arguments.folders or [config.state_dir], target, arguments.overwrite)
    print(f"The store now has the records of {counted(models, 'model')}.")
    return 0
