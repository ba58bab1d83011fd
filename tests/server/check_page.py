"""The page, in headless Chromium. scripts/checks/page runs this.

With MELISMA_SCREENSHOT=docs/page.png it also makes the README's picture.
"""

import os
import shutil
from pathlib import Path

import pytest
from conversation import CAMPPLUS, conversation, needs_campplus, order
from playwright.sync_api import expect, sync_playwright
from program import GREETING_TEXT, HELLO, HELLO_TEXT, PATIENCE, wait_until, words
from serving import TRANSCRIPTIONS, encode, form, serving

MARKUP = "<img src=x onerror=alert(1)>&amp;"

expect.set_options(timeout=PATIENCE * 100)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    microphone = tmp_path_factory.mktemp("microphone") / "hello.wav"
    microphone.write_bytes(encode("-ar", "48000", "-bitexact", "-f", "wav"))
    arguments = [
        "--disable-background-networking",
        "--disable-component-update",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={microphone}",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=arguments)


@pytest.fixture
def page(browser, server):
    """Fails the test on any script error, or any request that leaves the server."""
    page = browser.new_page(viewport={"width": 840, "height": 510}, device_scale_factor=1.5)
    errors, urls = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: urls.append(request.url))
    page.goto(server.url)
    yield page
    page.close()
    assert errors == []
    assert all(
        url.startswith(("http://127.0.0.1:", "ws://127.0.0.1:", "blob:", "data:")) for url in urls
    )


def choose(page, name, content):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose a file").click()
    chooser.value.set_files({"name": name, "mimeType": "audio/wav", "buffer": content})


def text_when_done(page):
    expect(page.locator("#downloads a")).to_have_count(5)
    return " ".join(page.locator("#transcript p").all_inner_texts())


def test_choose_listen_and_download(page, server):
    choose(page, HELLO.name, HELLO.read_bytes())
    assert words(text_when_done(page)) == HELLO_TEXT

    for kind in ("srt", "vtt"):
        with page.expect_download() as download:
            page.get_by_role("link", name=kind).click()
        assert download.value.suggested_filename == f"hello.{kind}"
        assert Path(download.value.path()).read_text() == server.transcribe(response_format=kind)

    timed = server.transcribe(response_format="verbose_json", timestamp_granularities=["word"])
    (start,) = (word.start for word in timed.words if word.word == "speech")
    page.locator(".word", has_text="speech").click()
    wait_until(lambda: page.evaluate("player.played.length"))
    assert page.evaluate("player.played.start(0)") == pytest.approx(start, abs=0.02)
    page.evaluate(f"player.pause(); player.currentTime = {start}")
    expect(page.locator(".heard")).to_have_text("speech")
    if path := os.environ.get("MELISMA_SCREENSHOT"):
        page.wait_for_timeout(1500)  # For the player's controls to settle.
        page.screenshot(path=path)


def test_dropping_a_file_whose_name_is_markup(page, greeting):
    page.evaluate(
        """([name, bytes]) => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
            drop.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
        }""",
        [MARKUP, list(greeting)],
    )
    assert words(text_when_done(page)) == GREETING_TEXT
    expect(page.locator("#name")).to_have_text(MARKUP)
    choose(page, MARKUP, b"Dear diary")
    expect(page.get_by_role("alert")).to_contain_text(f"{MARKUP}: is not audio")
    expect(page.locator("img, .word")).to_have_count(0)


def test_a_transcript_that_is_markup(page, server, greeting):
    fields = {"response_format": "verbose_json", "timestamp_granularities": ["segment", "word"]}
    events = server.post(form(greeting, stream="true", **fields)).body.decode()
    retold = events.replace("Hello", MARKUP)
    page.route(f"**{TRANSCRIPTIONS}", lambda route: route.fulfill(body=retold))
    choose(page, "a.wav", greeting)
    assert text_when_done(page).startswith(MARKUP)
    expect(page.locator("img")).to_have_count(0)


def test_text_arrives_while_it_works_and_cancel_stops_it(page, server, lecture, tmp_path):
    hang_ups = server.metric("requests_total", status="499")
    (tmp_path / "lecture.wav").write_bytes(lecture)
    page.set_input_files("#file", tmp_path / "lecture.wav")
    expect(page.locator(".word").first).to_contain_text("Hello")
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("status")).to_have_text("Cancelled")
    wait_until(lambda: server.metric("requests_total", status="499") == hang_ups + 1)


def test_recording(page):
    page.get_by_role("button", name="Record").click()
    expect(page.get_by_role("button", name="Stop")).to_be_enabled()
    expect(page.locator("#settled")).to_contain_text("speech recognition")
    page.get_by_role("button", name="Stop").click()
    assert "recording was made" in words(text_when_done(page))


def test_captions_behind_a_key_and_a_wrong_language(page):
    with serving(key="sesame") as locked:
        page.goto(locked.url)
        page.get_by_label("API key").fill("sesame")
        page.get_by_label("Language").fill("Klingon")
        page.get_by_role("button", name="Record").click()
        expect(page.get_by_role("alert")).to_contain_text("Klingon")


def test_hotwords_and_language_are_sent_with_a_file(page, greeting):
    page.get_by_label("Hotwords").fill("Siobhan")
    page.get_by_label("Language").fill("Klingon")
    choose(page, "a.wav", greeting)
    expect(page.get_by_role("alert")).to_contain_text("Klingon")
    page.get_by_label("Language").fill("English")
    choose(page, "a.wav", greeting)
    assert words(text_when_done(page)) == GREETING_TEXT


def test_another_sites_page_needs_to_be_allowed(browser, server, greeting):
    post = """async ([url, bytes, headers]) => {
        const body = new FormData();
        body.append("file", new Blob([new Uint8Array(bytes)]));
        const reply = await fetch(url, { method: "POST", body, headers }).catch(() => null);
        return reply && (await reply.json()).text;
    }"""
    page = browser.new_page()
    page.goto(f"{server.url}/health")  # Another port is another origin; this has no policy.
    with serving() as closed:
        assert page.evaluate(post, [closed.url + TRANSCRIPTIONS, list(greeting), {}]) is None
        assert closed.metric("requests_total", status="403") == 1
    with serving("--allow-origin", server.url, key="sesame") as inviting:
        key = {"Authorization": "Bearer sesame"}
        text = page.evaluate(post, [inviting.url + TRANSCRIPTIONS, list(greeting), key])
        assert words(text) == GREETING_TEXT
    page.close()


def test_it_asks_for_the_key(page, greeting):
    with serving(key="sesame") as locked:
        page.goto(locked.url)
        choose(page, "a.wav", greeting)
        expect(page.get_by_role("alert")).to_contain_text("API key")
        page.get_by_label("API key").fill("sesame")
        page.get_by_role("button", name="Use key").click()
        assert words(text_when_done(page)) == GREETING_TEXT


@needs_campplus
def test_speakers_are_coloured_and_can_be_renamed(page):
    with serving("--speaker-model", CAMPPLUS) as server:
        page.goto(server.url)
        page.get_by_role("switch", name="Speakers").check()
        choose(page, "talk.wav", conversation())
        text_when_done(page)
    labels = page.locator("#transcript .speaker")
    assert len(set(labels.evaluate_all("all => all.map(e => getComputedStyle(e).color)"))) == 2
    page.get_by_label("Name of Speaker 2").fill(MARKUP + "$&")
    assert order(labels.all_inner_texts()) == ["Speaker 1", MARKUP + "$&"] * 2

    for kind, label in {
        "txt": f"\n{MARKUP}$&: ",
        "srt": "\n<\u2060img src=x onerror=alert(1)>&amp\u2060;$&: ",
        "vtt": "\n<v &lt;img src=x onerror=alert(1)&gt;&amp;amp;$&amp;>",
    }.items():
        with page.expect_download() as download:
            page.get_by_role("link", name=kind).click()
        text = Path(download.value.path()).read_text()
        assert label in text and "Speaker 1" in text and "Speaker 2" not in text
