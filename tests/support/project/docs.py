"""The manual's pages and their examples."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[3]
GUIDES = ROOT / "docs/guides"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    """The words after `driftkeel` in each of its shell examples, in order."""
    lines = (shlex.split(line, comments=True) for block in blocks(page, "sh") for line in block.splitlines())
    return [words[1:] for words in lines if words[:1] == ["driftkeel"]]
