"""Pages as headless Chromium builds them."""

import os
import subprocess
from html.parser import HTMLParser

from tests.support.services.servers import debian_program

_QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"


def chromium(url, folder, *flags):
    command = [debian_program("chromium", "chromium-browser", package="chromium"), "--headless", *_QUIET.split()]
    # Chromium refuses to run as root inside its sandbox.
    command += ["--no-sandbox"] if os.geteuid() == 0 else []
    command += ["--disable-sync", f"--user-data-dir={folder / 'chromium'}", *flags, url]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout


def page_text(url, folder):
    """The page's text nodes. Markup that the browser obeyed is not among them."""
    texts, parser = [], HTMLParser()
    parser.handle_data = texts.append
    parser.feed(chromium(url, folder, "--dump-dom"))
    return " ".join(" ".join(texts).split())
