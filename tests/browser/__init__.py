"""What the tests in Chromium share."""

import json
import re

from tests import SITE

# The WCAG contrast of an element's text against the nearest opaque background.
CONTRAST = """elements => elements.map(element => {
  const channels = colour => colour.match(/[\\d.]+/g).map(Number);
  const light = colour => channels(colour).slice(0, 3)
    .map(c => c <= 10 ? c / 3294 : (c / 269 + 0.0521) ** 2.4)
    .reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0.05);
  let under = element;
  while (channels(getComputedStyle(under).backgroundColor)[3] === 0)
    under = under.parentElement;
  const ratio = light(getComputedStyle(element).color)
    / light(getComputedStyle(under).backgroundColor);
  return Math.max(ratio, 1 / ratio);
})"""


def claims():
    return json.loads((SITE / "claims.json").read_bytes())


def visit(page, address):
    """Open a page, and return the list that collects whatever goes wrong there."""
    problems = []
    page.route(
        re.compile("^(?!file:|data:)"),
        lambda route: (problems.append(route.request.url), route.abort()),
    )
    page.on("console", lambda m: m.type == "error" and problems.append(m.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.goto(f"{SITE.as_uri()}/{address}")
    page.evaluate("window.MathJax?.startup?.promise")
    return problems
