"""The chat page, in a real browser. Its screenshots are left in build/screenshots."""

import io

import pytest
from PIL import Image, ImageStat

from support.browser import browser
from support.fixtures import hub_checkpoint
from support.paths import ROOT
from support.server import serving

DONE = "article:last-child[aria-busy=false]"


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    with browser(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


def visit(page, server, until="option[value=test]"):
    page.call("Page.navigate", url=server.address)
    page.wait_for(until)
    page.events.clear()


def ask(page, text, until=DONE):
    page.type("#prompt", text)
    page.press_enter()
    page.wait_for(until)


def test_text_stays_text_and_nothing_leaves_the_server(page, server):
    visit(page, server)
    ask(page, "<script>alert(0)</script><markup>")
    assert page.text(".question") == "<script>alert(0)</script><markup>"
    assert page.text(".answer p") == "<img src=x onerror=alert(1)> & <b>bold</b>"
    assert page.text(".answer pre") == "<script>alert(2)</script>"
    assert page.text("main :is(img, b, script)") is None
    ask(page, "<ponder>", f"article + {DONE}")
    assert (page.text(f"{DONE} .reasoning"), page.text(f"{DONE} .answer")) == (
        "Let me see.",
        "Yes.",
    )
    assert "tokens/s" in page.text(f"{DONE} .speed")
    urls = {sent["request"]["url"] for sent in page.seen("Network.requestWillBeSent")}
    assert urls == {f"{server.address}/v1/chat/completions"}
    assert page.seen("Runtime.exceptionThrown") + page.seen("Log.entryAdded") == []


def test_it_follows_the_systems_light_or_dark(page, server):
    visit(page, server)
    ask(page, "Show me some markup. <markup>")
    ask(page, "Is that safe? <ponder>", f"article + {DONE}")
    folder = ROOT / "build/screenshots"
    folder.mkdir(exist_ok=True)
    brightness = {}
    for scheme, width in ("light", 900), ("dark", 390):
        size = {"width": width, "height": 640, "deviceScaleFactor": 1, "mobile": False}
        page.call("Emulation.setDeviceMetricsOverride", **size)
        page.call(
            "Emulation.setEmulatedMedia",
            features=[{"name": "prefers-color-scheme", "value": scheme}],
        )
        (folder / f"{scheme}.png").write_bytes(shot := page.screenshot())
        brightness[scheme] = ImageStat.Stat(Image.open(io.BytesIO(shot)).convert("L")).mean[0]
        assert page.value("document.documentElement.scrollWidth") == width
    assert brightness["light"] > 200 and brightness["dark"] < 60


def test_it_asks_for_the_key_and_applies_its_settings(page, scripted):
    with serving(scripted, "--api-key", "k3y") as server:
        visit(page, server, "dialog[open]")
        page.type("[name=key]", "k3y")
        page.type("[name=limit]", "2")
        page.click("#settings button")
        page.wait_for("option[value=test]")
        ask(page, "<count>")
        assert page.text(".answer") == "One, 二"
        assert "Cut off" in page.text(".speed")


def test_stop_ends_a_reply_as_it_streams(page):
    with serving(hub_checkpoint()) as server:
        visit(page, server)
        ask(page, "Write a very long story about a mill.", ".answer p")
        page.click("#stop")
        page.wait_for(DONE)
        assert "Stopped" in page.text(".speed")
        server.wait_for("replies_total", 1, reason="cancelled")
