import shutil

import pytest
from playwright.sync_api import sync_playwright

import feint

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


def test_the_page_shows_figures_pictures_and_names_in_a_browser(colours, colour_model, tmp_path):
    browser_path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not browser_path:
        pytest.skip("no Chromium on PATH")
    name = '<b title="x">&amp;.png'
    (colours / "blue" / "blue0.png").rename(colours / "blue" / name)
    feint.attack(colours, tmp_path / "<i>pgd", method="pgd", models=colour_model, eps=100)
    feint.score(
        colours, tmp_path / "<i>pgd", models=colour_model, defenses="none,jpeg", eps=100, html=tmp_path / "r.html"
    )
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser_path, args=QUIET).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "r.html").as_uri())
        cells = page.locator("#heat td")
        assert [text.strip() for text in cells.all_inner_texts()] == ["100.0 *", "100.0 *", "0.0", "0.0"]
        assert len(set(cells.evaluate_all("all => all.map(td => getComputedStyle(td).backgroundColor)"))) == 2
        assert page.locator("img").evaluate_all("all => all.map(img => img.naturalWidth)") == [32] * 18
        assert page.locator("figcaption").first.inner_text() == f"blue/{name}"
        assert page.locator("b, i").count() == 0 and page.locator(".changed").count() == 6
        assert [url for url in requests if not url.startswith("data:")] == [page.url]
