"""How long a reader of the built site waits between moving a control and seeing it."""

import statistics
import sys
from collections.abc import Iterator

from playwright.sync_api import sync_playwright

from tools import chromium
from tools.pdf import SITE

_MANY = "+".join(f"{i / 8 - 1.5:.2f}" for i in range(24))
# Each lab at its costliest settings.
ADDRESSES = {
    "xor": "xor.html?width=16&depth=3&biases=1",
    "kernels": f"kernels.html?depth=32&x={_MANY}&y={_MANY}",
    "rates": "rates.html?dim=50",
}
# Every stop of every slider. A task that a frame queues runs after the painting.
_WAITS = """async knobs => {
  const waits = [];
  for (const knob of knobs) {
    const stops = Array.from({ length: Number(knob.max) + 1 }, (_, i) => i);
    for (const stop of [...stops, knob.value]) {
      const start = performance.now();
      knob.value = stop;
      knob.dispatchEvent(new Event('input'));
      await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
      waits.push(performance.now() - start);
    }
  }
  return waits;
}"""


def rows() -> Iterator[list[str]]:
    """Each lab's name, and its median and longest wait."""
    if not SITE.exists():
        sys.exit("The labs are timed in the built site, so run `make book` first.")
    with sync_playwright() as playwright:
        page = chromium.launch(playwright).new_page()
        for name, address in ADDRESSES.items():
            page.goto(f"{SITE.as_uri()}/book/labs/{address}#lab")
            page.wait_for_selector("html[data-fitted] #lab [data-value]")
            assert not page.locator(".lab-notice").text_content()
            waits = page.locator("#lab input[type=range]").evaluate_all(_WAITS)
            yield [name, f"{statistics.median(waits):.0f} ms", f"{max(waits):.0f} ms"]
