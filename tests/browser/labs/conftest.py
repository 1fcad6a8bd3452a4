import pytest

from tests.browser import visit


class Lab:
    """One lab's page, driven as a reader would, with its modules within reach."""

    def __init__(self, page, name, query):
        self.page, self.name = page, name
        self.problems = visit(page, f"book/labs/{name}.html?{query}")
        self.handles = page.locator(".lab-handle")
        self.notice = page.locator(".lab-notice")

    def numbers(self):
        """The readouts, once any training has ended."""
        self.page.wait_for_selector("#lab:not([aria-busy=true]) [data-value]")
        pairs = self.page.locator("[data-readout]").evaluate_all(
            "cells => cells.map(({dataset}) => [dataset.readout, dataset.value])"
        )
        return {name: float(value) for name, value in pairs}

    def control(self, name):
        return self.page.locator(f"[data-setting={name}] input")

    def press(self, label):
        self.page.locator("#lab").get_by_role("button", name=label, exact=True).click()

    def call(self, module, function, argument=None):
        """Run a JavaScript function of a module's exports and of ``argument``."""
        source = f"labs/{self.name}/{module}.js"
        script = f"async given => ({function})(await import('{source}'), given)"
        return self.page.evaluate(script, argument)

    def answers(self):
        """Follow each link in the challenges' answers, and return its readouts."""
        links = self.page.locator(".dropdown a[href^='?']").evaluate_all(
            "links => links.map(link => link.href)"
        )
        found = []
        for link in links:
            self.page.goto(link)
            found.append(self.numbers())
            assert not self.notice.text_content()
        return found


@pytest.fixture
def open_lab(page):
    """With reduced motion, training goes straight to its end."""
    labs = []

    def open_lab(name, query="", *, on=page, motion="reduce"):
        on.emulate_media(reduced_motion=motion)
        labs.append(Lab(on, name, query))
        return labs[-1]

    yield open_lab
    assert not [problem for lab in labs for problem in lab.problems]
