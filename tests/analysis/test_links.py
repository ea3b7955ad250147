"""Every link of the page and of Snakemake's report leads somewhere, in a real browser."""

import pytest
from browsing import box, find, find_all, start_here, text, visit

from support import wait_for

# Returns the addresses that lead nowhere. It clicks one in `every`, and looks the others up.
FOLLOW = """
const [every] = arguments, broken = [], seen = new Set();
for (const link of document.querySelectorAll("a")) {
  const address = link.getAttribute("href") ?? "";
  if (seen.has(address)) continue;
  seen.add(address);
  if (address.startsWith("data:") && link.download) {
    const [kind, content] = address.split(",");
    const decode = kind.endsWith(";base64") ? atob : decodeURIComponent;
    if (decode(content).length < 10) broken.push(link.download);
  } else if (address.startsWith("#") && seen.size % every) {
    if (!document.getElementById(address.slice(1))) broken.push(address);
  } else if (address.startsWith("#")) {
    link.click();
    const target = document.querySelector(":target");
    if (target?.id !== address.slice(1) || !target.checkVisibility()) broken.push(address);
    for (const opened of document.querySelectorAll("details.cell[open]")) opened.open = false;
  } else broken.push(address);
}
return [seen.size, broken];
"""
PANE = "#app > div > div.grow"
STUDIES = {"grid": 150, "default": 150, "empty": 10}  # and the least number of addresses of each


@pytest.fixture(params=STUDIES)
def folder(request, browser):
    yield request.getfixturevalue(request.param)
    browser.switch_to.default_content()
    browser.get("about:blank")


@pytest.mark.parametrize("file", ["alone.html", "report.html"])
def test_every_link_of_the_page(folder, file, browser):
    visit(browser, folder / file)
    if file == "report.html":
        start_here(browser)
    browser.set_script_timeout(300)
    # A click is slow inside a large report, whose links are those of the page alone.
    is_slow = file == "report.html" and folder.name != "empty"
    count, broken = browser.execute_script(FOLLOW, 20 if is_slow else 1)
    assert count >= STUDIES[folder.name] and not broken
    assert box(find(browser, "nav"))["top"] == 0  # the contents stay in view


def test_every_item_of_snakemakes_report_can_be_seen_from_its_top(folder, browser):
    visit(browser, folder / "report.html", height=500)
    seen = 0
    for category in browser.execute_script("return Object.keys(categories)"):
        browser.execute_script("app.setView({navbarMode: 'menu'})")
        browser.execute_script("app.showCategory(arguments[0])", category)
        for index in range(len(find_all(browser, "nav tbody tr"))):
            link, seen = find(find_all(browser, "nav tbody tr")[index], "a"), seen + 1
            if link.get_dom_attribute("download"):
                assert len(link.get_dom_attribute("href").partition(",")[2]) > 10
                continue
            link.click()
            shown = find(browser, f"{PANE} img, {PANE} iframe")
            assert box(shown)["top"] >= 0
            if shown.tag_name == "img":
                assert wait_for(lambda s=shown: s.get_property("naturalWidth"), 30) > 300
                continue
            browser.switch_to.frame(shown)
            (body,) = wait_for(lambda: find_all(browser, "h1, iframe"), 60)
            assert body.tag_name == "iframe" or text(body)
            assert not find_all(browser, "a")
            browser.switch_to.default_content()
    assert seen == browser.execute_script("return Object.keys(results).length")
