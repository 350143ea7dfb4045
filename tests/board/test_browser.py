"""The board in Chromium, on SQLite. tests/archive/test_reader.py covers the queries on both databases."""

import re

import pytest
from playwright.sync_api import expect

from tests.board.serving import DESKTOP_VIEWPORT, PHONE_VIEWPORT, launch_chromium, serve_board
from tests.support.archives import build_deletion, build_triage, run_sql
from tocsin.archive import Archive
from tocsin.schemas.records import GeoScrub

pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as chromium:
        yield chromium


@pytest.fixture
def archive(tmp_path):
    with Archive(str(tmp_path)) as opened_archive:
        yield opened_archive


@pytest.fixture
def url(archive, tmp_path):
    with serve_board(tmp_path) as board_url:
        yield board_url


@pytest.fixture
def page(browser):
    """A page that fails the test on a script error, or on a request to another server."""
    errors = []

    def check_request(request):
        if not re.match(r"http://127\.0\.0\.1:|data:", request.url):
            errors.append(request.url)

    with browser.new_context(viewport=DESKTOP_VIEWPORT) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", check_request)
        yield page
    assert errors == []


def locate_story_texts(page):
    return page.locator(".story > .text")


def test_empty_archive_shows_a_message_until_a_post_arrives(archive, url, page):
    page.goto(url)
    expect(page.locator("#list-footer")).to_contain_text("The archive is empty")
    archive.write_batch([build_triage(1, "on the roof", review=True, event="flood")])
    expect(locate_story_texts(page)).to_have_text(["on the roof"])
    expect(page.locator("#list-footer")).to_have_text("")
    expect(page.locator("#review")).to_contain_text("1 post needs review")
    expect(page.locator(".legend")).to_have_text("Request 1")
    expect(page.locator("[name=event] option")).to_have_text(["All events", "flood"])


def test_filters_narrow_the_list_and_are_kept_in_the_url(archive, url, page):
    archive.write_batch(
        [
            build_triage(1, "roof", event="flood", priority=0.9),
            build_triage(2, "rain on the café", types=("Weather",), event="flood", priority=0.8, minute=-90),
            build_triage(3, "bulletin", types=("News",), event="flood", priority=0.7),
            build_triage(4, "wind", types=("Weather",), event="fire", priority=0.6),
            build_triage(5, "last week", minute=-9000, priority=1),
        ]
    )
    page.goto(url)
    expect(locate_story_texts(page)).to_have_text(["roof", "rain on the café", "bulletin", "wind"])
    for name, value, expected in [
        ("last", "all", ["last week", "roof", "rain on the café", "bulletin", "wind"]),
        ("intent", "Report", ["rain on the café", "bulletin", "wind"]),
        ("event", "flood", ["rain on the café", "bulletin"]),
        ("type", "Weather", ["rain on the café"]),
    ]:
        with page.expect_navigation():
            page.select_option(f"[name={name}]", value)
        expect(locate_story_texts(page)).to_have_text(expected)
    assert page.url == f"{url}?event=flood&intent=Report&type=Weather&last=all"
    page.reload()
    expect(page.locator("[name=type]")).to_have_value("Weather")

    page.goto(url)
    page.fill("[name=until]", "2020-02-17T04:00")
    page.fill("[name=search]", "CAFE")
    page.keyboard.press("Enter")
    expect(locate_story_texts(page)).to_have_text(["rain on the café"])
    expect(page.locator("[name=until]")).to_have_value("2020-02-17T04:00")
    assert page.url == f"{url}?search=CAFE&last=24h&until=2020-02-17T04%3A00"


@pytest.mark.parametrize("focused_index", [1, 12])
def test_new_post_does_not_move_the_focused_card(archive, url, page, focused_index):
    archive.write_batch([build_triage(id, priority=0.8 - id / 100) for id in range(30)])
    page.goto(url)
    card = page.locator(f"[data-story=story-{focused_index}]")
    card.focus()
    expected_box = card.bounding_box()
    archive.write_batch(
        [build_triage(98, "three of us on the roof", priority=1), build_triage(99, "nice day", priority=0.25)]
    )
    expect(page.locator("#new-stories")).to_have_text("Show 1 new three of us on the roof")
    expect(locate_story_texts(page).last).to_have_text("nice day")
    assert card.bounding_box() == pytest.approx(expected_box, abs=1)
    expect(card).to_be_focused()
    page.click("#new-stories")
    expect(locate_story_texts(page).first).to_have_text("three of us on the roof")
    expect(locate_story_texts(page).first).to_be_in_viewport()
    expect(page.locator("#new-stories")).to_be_hidden()


def test_deleted_post_is_removed_and_edited_post_is_replaced(archive, url, page):
    copies = [
        build_triage(id, "copied", story="one", author=f"user{id}", minute=id, priority=0.9)
        for id in (4, 5, 6)
    ]
    archive.write_batch([build_triage(1, priority=0.8), build_triage(2, priority=0.7), *copies])
    page.goto(url)
    page.get_by_text("3 copies").click()
    expect(page.locator(".copies bdi")).to_have_text(["@user4", "@user5", "@user6"])
    archive.write_batch(
        [
            build_deletion(1),
            build_deletion(5),
            build_triage(2, "corrected", edit_minute=1, story="other", priority=0.7),
        ]
    )
    expect(locate_story_texts(page)).to_have_text(["copied", "corrected"])
    expect(page.locator(".copies bdi")).to_have_text(["@user4", "@user6"])
    expect(page.locator(".copies-toggle").first).to_have_text("2 copies")
    archive.write_batch([build_deletion(4)])
    expect(page.locator(".story bdi")).to_have_text(["@user6"])


def test_updated_post_is_replaced_in_place_and_is_not_announced_as_new(archive, url, page):
    fields = {"author_id": "7", "place": "Ostrel"}
    archive.write_batch([build_triage(1, priority=0.9, **fields), build_triage(2)])
    page.goto(url)
    card = page.locator(".story").first
    expect(card).to_contain_text("Ostrel")
    archive.write_batch([GeoScrub(source="x", author_id="7", up_to_id="1")])
    expect(card).not_to_contain_text("Ostrel")
    expect(locate_story_texts(page)).to_have_text(["post 1", "post 2"])
    archive.update_scores([build_triage(1, priority=0.95, model="test@2", **fields)])
    expect(card).to_contain_text("Critical 0.95")
    archive.write_batch([build_triage(1, "edited", edit_minute=1, story="other", priority=0.95, **fields)])
    expect(locate_story_texts(page)).to_have_text(["edited", "post 2"])
    expect(page.locator("#new-stories")).to_be_hidden()


def test_stories_and_copies_are_paginated(archive, url, page):
    archive.write_batch(
        [build_triage(id) for id in range(60)]
        + [build_triage(id, story="one", priority=1) for id in range(100, 160)]
    )
    page.goto(url)
    page.get_by_text("60 copies").click()
    page.get_by_text("More copies").click()
    expect(page.locator(".copies .text")).to_have_count(60)
    expect(locate_story_texts(page)).to_have_count(50)
    page.get_by_text("Show more").click()
    expect(locate_story_texts(page)).to_have_count(61)


def test_markup_is_escaped_and_only_http_urls_become_links(archive, url, page):
    markup = "<b>help</b> <img src=x> \"'></p><script>document.title=1</script> {{ 7*7 }} ftp://example.org/a"
    text = f"{markup} https://example.org/map?a=1&b=2, trapped"
    evidence = {"SearchAndRescue": [{"word": "trapped", "start": 0, "end": 7, "weight": 1}]}
    fields = {"author": markup, "place": markup, "event": markup, "url": "javascript:void(0)"}
    archive.write_batch([build_triage(1, text, evidence=evidence, priority=0.9, **fields)])
    page.goto(url)
    archive.write_batch([build_triage(2, markup, url="https://example.org/2")])
    expect(locate_story_texts(page)).to_have_text([text, markup])
    expect(page.locator("mark")).to_have_text(["trapped"])
    expect(page.locator("main b, main img, main script")).to_have_count(0)
    links = [link.get_attribute("href") for link in page.locator("#stories a").all()]
    assert links == ["https://example.org/map?a=1&b=2", "https://example.org/2"]


def test_banners_report_a_stale_feed_and_an_unreachable_server(archive, tmp_path, page):
    archive.write_batch([build_triage(1)])
    with serve_board(tmp_path, "--stale-after", "3600") as url:
        page.goto(url)
        expect(page.locator("#stale")).to_be_hidden()
        run_sql(str(tmp_path), "UPDATE tocsin_entries SET archived_at = archived_at - 3 * 3600")
        expect(page.locator("#stale")).to_contain_text("Nothing new for 3 h")
        archive.write_batch([build_triage(1, "edited", edit_minute=1)])
        expect(locate_story_texts(page)).to_have_text(["edited"])
        expect(page.locator("#stale")).to_contain_text("Nothing new for 3 h")
        archive.write_batch([build_triage(2)])
        expect(page.locator("#stale")).to_be_hidden()
    expect(page.locator("#offline")).to_contain_text("may be out of date")


def test_surge_is_listed_and_links_to_its_posts(archive, url, page):
    event_start = [build_triage(id, minute=-30) for id in (98, 99)]
    archive.write_batch([*event_start, *(build_triage(id, types=("Weather",)) for id in range(6))])
    page.goto(url)
    page.locator("#surges").get_by_text("Weather").click()
    expect(locate_story_texts(page)).to_have_count(6)


def test_page_fits_a_phone_viewport_and_supports_keyboard_navigation(archive, url, page):
    long_word = "w" * 300
    archive.write_batch(
        [
            build_triage(1, long_word, event=long_word, priority=0.9),
            *(build_triage(id, story="one") for id in (2, 3)),
        ]
    )
    burst = [
        build_triage(id, "rain", event=long_word, priority=0.3, minute=-30 * (id < 12))
        for id in range(10, 20)
    ]
    archive.write_batch(burst)
    page.set_viewport_size(PHONE_VIEWPORT)
    page.goto(url)
    expect(page.locator("#surges a")).to_have_count(1)
    expect(locate_story_texts(page).first).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE_VIEWPORT["width"]
    for key in "j", "j", "Tab", "Enter":
        page.keyboard.press(key)
    expect(page.locator(".copies .text")).to_have_count(2)
    page.keyboard.press("/")
    page.keyboard.type("post\n")
    expect(locate_story_texts(page)).to_have_text(["post 2"])


def test_polling_works_with_basic_authentication(archive, tmp_path, browser):
    credentials = {"username": "duty", "password": "sésame"}
    with (
        serve_board(tmp_path, "--token", "sésame") as url,
        browser.new_context(http_credentials=credentials) as context,
    ):
        page = context.new_page()
        page.goto(url)
        archive.write_batch([build_triage(1)])
        expect(locate_story_texts(page)).to_have_text(["post 1"])
