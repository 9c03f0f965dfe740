"""Pages as headless Chromium builds them."""

import contextlib
import os
import subprocess
from html.parser import HTMLParser

from playwright.sync_api import sync_playwright

from tests.support.services.servers import debian_program

_QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"

PHONE, DESKTOP = 390, 1400

# What a reader would trip over: sideways scrolling, text that is tiny or outside its card, and words broken in two.
_FAULTS = r"""() => {
  const faults = document.documentElement.scrollWidth > innerWidth ? ["the page scrolls sideways"] : [];
  const walker = document.createTreeWalker(document.querySelector(".driftkeel"), NodeFilter.SHOW_TEXT);
  const range = document.createRange();
  for (let node; (node = walker.nextNode()); ) {
    const parent = node.parentElement, card = parent.closest("section")?.getBoundingClientRect();
    range.selectNode(node);
    const box = range.getBoundingClientRect();
    if (!node.data.trim() || !box.width) continue;
    if (parseFloat(getComputedStyle(parent).fontSize) < 12) faults.push(`tiny: ${node.data}`);
    if (card && (box.left < card.left || box.right > card.right)) faults.push(`outside its card: ${node.data}`);
    for (const word of node.data.matchAll(/(?<!\S)(\d+\.\d+|[a-z]{4,15}\b)/gi)) {
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      if (range.getClientRects().length > 1) faults.push(`broken in two: ${word[0]}`);
    }
  }
  return faults;
}"""


@contextlib.contextmanager
def driven_browser():
    """The system's Chromium, for pages that are typed into and measured."""
    path = debian_program("chromium", "chromium-browser", package="chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@contextlib.contextmanager
def opened(browser, url, width=DESKTOP, **options):
    """A page whose timers the test can run. It must ask no other host for anything, and its script must not fail."""
    with browser.new_context(viewport={"width": width, "height": 800}, **options) as context:
        page, asked, errors = context.new_page(), [], []
        page.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.clock.install()
        page.goto(url)
        yield page
    assert (errors, {one.split("/")[2] for one in asked}) == ([], {url.split("/")[2]})


def layout_faults(page):
    return page.evaluate(_FAULTS)


def text_of(page, selector="body"):
    return " ".join(page.locator(selector).first.inner_text().split())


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
