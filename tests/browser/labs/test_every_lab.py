import re

import pytest
from playwright.sync_api import expect

from tests import read
from tests.browser import CONTRAST, visit

pytestmark = pytest.mark.parametrize("name", ["xor", "kernels", "rates"])


def test_the_front_page_and_the_chapters_lead_to_it(page, name):
    visit(page, "book/index.html")
    page.locator(f"article a[href='labs/{name}.html']").first.click()
    expect(page.locator("#lab svg path.line").first).to_be_attached()
    linked = set(re.findall(r"\(\.\./(\w+/[\w-]+\.md)", read(f"book/labs/{name}.md")))
    assert sum(f"../labs/{name}.md" in read(f"book/{path}") for path in linked) >= 4


def test_each_control_works_by_keyboard_and_is_kept_in_the_address(
    open_lab, page, name
):
    lab = open_lab(name)
    seen = [lab.numbers()]
    page.locator("#lab input").first.focus()
    for control in page.locator("#lab input").all():
        expect(control).to_be_focused()
        is_switch = control.get_attribute("type") == "checkbox"
        page.keyboard.press("Space" if is_switch else "ArrowRight")
        assert lab.numbers() not in seen
        seen.append(lab.numbers())
        page.keyboard.press("Tab")
    page.wait_for_timeout(300)  # the address waits for a pause
    page.reload()
    assert lab.numbers() == seen[-1]
    assert not lab.notice.text_content()


def test_no_end_of_a_slider_breaks_a_plot(open_lab, page, name):
    lab = open_lab(name)
    for key in ("Home", "End"):
        for slider in page.locator("#lab input[type=range]").all():
            slider.press(key)
        lab.numbers()
        assert not re.search("NaN|Infinity", page.locator(".lab-plots").inner_html())


def test_a_bad_address_is_named_and_stays_text(open_lab, page, name):
    setting = "dim" if name == "rates" else "depth"
    usual = open_lab(name).numbers()
    lab = open_lab(name, f"{setting}=<i id=x>$y$")
    expect(lab.notice).to_contain_text(f"no {setting} of “<i id=x>$y$”")
    assert lab.numbers() == usual and not lab.notice.locator("*").count()
    expect(open_lab(name, f"{setting}=1e99").notice).to_contain_text(
        re.compile("took (3|32|50)\\.")
    )


def test_its_marks_show_in_both_themes(open_lab, page, name):
    open_lab(name).numbers()
    marks = page.locator("#lab :is(.line, .dots, dt, dd, label, .lab-bar button)")
    for theme in ("light", "dark"):
        page.evaluate("t => document.documentElement.dataset.theme = t", theme)
        assert min(marks.evaluate_all(CONTRAST)) >= 3
