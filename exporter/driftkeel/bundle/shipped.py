"""The single copies of the rules, routes and dashboards."""

from pathlib import Path
from typing import Any

import yaml

from driftkeel.atomic import write_atomically

# Text by its path, relative to the folder that it will be written to.
Files = dict[str, str]

GRAFANA_URL = "http://localhost:3000"

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the files inside the package. An editable install finds them in the checkout.
_ROOT = _PACKAGE / "_bundle" if (_PACKAGE / "_bundle").is_dir() else _PACKAGE.parents[1]


def shipped(*patterns: str) -> Files:
    paths = [path for pattern in patterns for path in sorted(_ROOT.glob(pattern))]
    return {path.relative_to(_ROOT).as_posix(): path.read_text(encoding="utf-8") for path in paths}


def shipped_yaml(path: str) -> Any:
    return yaml.safe_load((_ROOT / path).read_bytes())


def as_yaml(*documents: Any) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


def write_files(folder: Path, files: Files) -> None:
    for name, text in files.items():
        write_atomically(folder / name, text.encode())


def open_to_all(folder: Path, files: Files) -> None:
    """Whatever the umask: Prometheus, Alertmanager and Grafana run as other users. These files hold no secret."""
    for name in files:
        if name.startswith(("prometheus/", "alertmanager/", "grafana/")):
            for path in (folder / part for part in (Path(name), *Path(name).parents[:-1])):
                path.chmod(path.stat().st_mode | (0o055 if path.is_dir() else 0o044))


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        # Only the list of the teams' routes is meant to be shared, and it starts out empty.
        return bool(data != [])

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)
