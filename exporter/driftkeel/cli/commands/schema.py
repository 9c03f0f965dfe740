"""Print the config's JSON Schema.

To get completion in an editor, save it and start the config with:
  # yaml-language-server: $schema=driftkeel.schema.json
"""

import argparse
import json

from driftkeel.config.schema import config_schema


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example:\n  driftkeel schema > driftkeel.schema.json"


def run(_arguments: argparse.Namespace) -> int:
    print(json.dumps(config_schema(), indent=2))
    return 0
