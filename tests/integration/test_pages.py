"""Tests of the reports and the review page in headless Chromium."""

import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from playwright.sync_api import expect, sync_playwright

import factloom
from factloom.io.verdict_store import VerdictStore
from tests.support.factories import TINY_CONFIG, write_jsonl
from tests.support.server import (
    FACT_CODES,
    FACTS,
    HTML_MARKUP,
    SPECIAL_NAMES,
    get_fact_code,
    start_server,
    write_run_directory,
)

CHROMIUM = shutil.which("chromium")
CHROMIUM_ARGUMENTS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
]

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_ARGUMENTS)


@pytest.fixture
def page(browser):
    """A page that fails the test on a script error or a request to a non-local URL."""
    page, errors = browser.new_page(), []
    local_prefixes = ("http://127.0.0.1:", "file:", "data:")
    page.on("pageerror", lambda error: errors.append(error))
    page.on(
        "request", lambda event: event.url.startswith(local_prefixes) or errors.append(event.url)
    )
    yield page
    assert page.locator("img").count() == 0
    page.close()
    assert not errors


@pytest.fixture(scope="module")
def run_directory(trained_model, tmp_path_factory):
    return write_run_directory(tmp_path_factory.mktemp("run"), trained_model)


@pytest.fixture(scope="module")
def shared_server(run_directory):
    with start_server(run_directory) as server:
        yield server


@pytest.fixture
def server(shared_server, run_directory):
    """The module's server, with an empty verdict store."""
    (run_directory / "verdicts.sqlite").unlink(missing_ok=True)
    return shared_server


def expect_displayed_fact(page, fact):
    expect(page.locator("[data-fact]")).to_have_attribute("data-fact", get_fact_code(fact))


def test_run_report_markup_in_names_shows_metrics_and_escaped_text(page, toy_dataset, tmp_path):
    triples = [triple for index, triple in enumerate(toy_dataset.triples) if index % 7]
    kg = tmp_path / "kg"
    write_jsonl(kg / "triples.jsonl", [dict(zip("spo", triple, strict=True)) for triple in triples])
    write_jsonl(kg / "relations.jsonl", [{"id": "born_in", "name": HTML_MARKUP}])
    write_jsonl(
        kg / "entities.jsonl", [{"id": "Town03", "name": HTML_MARKUP, "aliases": ["Town03"]}]
    )
    (kg / "notes.docx").touch()
    run = factloom.run(toy_dataset.corpus, kg, tmp_path / "run", epochs=8, config=TINY_CONFIG)
    page.goto((tmp_path / "run/report.html").as_uri())

    expect(page).to_have_title("Facts from corpus.jsonl · factloom")
    expect(page.locator(".metric-value").first).to_have_text(str(len(run.facts)))
    expect(page.locator(".metric-value").nth(2)).to_have_text(f"{run.metrics['ap']:.2f}")
    top_fact, card = run.facts.to_pylist()[0], page.locator("article").first
    expect(card.locator("blockquote")).to_have_text(top_fact["evidence"][0]["sentence"])
    for role in ("head", "tail"):
        expect(card.locator(f"mark.{role}")).to_have_text([top_fact[role]])
    expect(page.locator("#relations")).to_contain_text(HTML_MARKUP)
    mention_count = sum(
        row["t"]["id"] == "Town03" for rows in toy_dataset.rows.values() for row in rows
    )
    alias = page.locator("#names tr", has_text=HTML_MARKUP).locator("td")
    expect(alias).to_have_text(["Town03", f"{HTML_MARKUP} Town03", str(mention_count)])
    expect(page.locator("#input")).to_contain_text("notes.docx")
    expect(page.locator("#input")).to_contain_text("citizen of: 0 of its facts")
    expect(page.locator("#quality polyline")).to_have_count(4)


def test_comparison_report_each_model_has_row_and_curve(page, toy_dataset, tmp_path):
    tables = factloom.compare(
        toy_dataset.data, tmp_path, models="cnn,pcnn-att", epochs=1, config=TINY_CONFIG
    )
    page.goto((tmp_path / "report.html").as_uri())
    rows = page.locator("table").first.locator("tbody tr")
    expect(rows).to_contain_text([f"{row['ap']:.3f}" for row in tables["table"]])
    expect(page.locator("polyline")).to_have_count(2)


def test_fact_view_special_names_render_as_text(page, server):
    for name, fact in zip(SPECIAL_NAMES, FACTS, strict=False):
        page.goto(f"{server.url}/#fact/{get_fact_code(fact)}")
        expect(page.locator("h1 .head")).to_have_text(name)
        expect(page.locator("#current-fact mark")).to_have_text([name, fact["tail"]])
        expect(page.locator(".paths .intermediate title")).to_have_text(HTML_MARKUP)
        expect(page.locator(".paths .edge title")).to_have_text([fact["relation"], "in", "near"])
        expect(page.locator(".contributions tr")).to_contain_text(
            ["Text", "Types", "Paths", "Context"]
        )
    expect(page).to_have_title("Review · factloom")


def test_queue_keyboard_shortcuts_update_verdicts_and_manual_precision(page, server, run_directory):
    page.goto(server.url)
    page.select_option("#queue-order", "top")
    for fact, key in zip(FACTS, "aarraaaaars", strict=False):
        expect_displayed_fact(page, fact)
        page.keyboard.press(key)
    expect(page.locator("#manual-precision tr")).to_have_text(["P@100.70"])
    for fact, previous_fact in ((FACTS[11], FACTS[10]), (FACTS[10], FACTS[9])):
        expect_displayed_fact(page, fact)
        page.keyboard.press("u")
        expect_displayed_fact(page, previous_fact)
    expect(page.locator("#manual-precision tr")).to_have_count(0)
    labels = [key == "a" for key in "aarraaaaa"]
    stored = VerdictStore(run_directory / "verdicts.sqlite").read_verdicts()
    assert stored == dict(zip(FACT_CODES, labels, strict=False))


def test_queue_thirty_verdicts_are_distinct_and_yield_precision(page, server):
    page.goto(server.url)
    displayed_codes = set()
    for _ in range(30):
        displayed_codes.add(code := page.locator("[data-fact]").get_attribute("data-fact"))
        page.keyboard.press("a")
        expect(page.locator("[data-fact]")).not_to_have_attribute("data-fact", code)
    assert len(displayed_codes) == 30
    expect(page.locator("#precision")).to_contain_text("90% interval")


def test_search_typing_filters_without_judging(page, server):
    page.goto(f"{server.url}/#facts")
    page.click("#next-page")
    expect(page.locator("#result-count")).to_have_text("26–50 of 100 facts")
    page.locator("[name=entity]").press_sequentially("person00")
    page.select_option("[name=relation]", "born_in")
    page.fill("[name=least]", "0.92")
    expect(page.locator("#search-results .triple .head")).to_have_text(
        ["Person000", "Person002", "Person004"]
    )
    page.locator("#search-results a").first.click()
    expect_displayed_fact(page, FACTS[4])
    page.keyboard.press("r")
    expect(page.locator("#current-fact .badge")).to_have_text("rejected")
    expect(page.locator("#verdict-counts .numeric")).to_have_text(["0", "1", "0", "100"])


def open_queue(page, server):
    page.goto(server.url)
    page.select_option("#queue-order", "top")
    expect_displayed_fact(page, FACTS[0])


def read_entries(run_directory):
    entries = VerdictStore(run_directory / "verdicts.sqlite").read_history().entries
    return [(entry.fact, entry.accepted, entry.origin) for entry in entries]


def drop_next_response(page, method):
    """Let the server handle the next `method` request, but give the page a network error."""

    def handle_route(route):
        if route.request.method == method and not dropped:
            dropped.append(route.fetch())
            route.abort()
        else:
            route.fallback()

    dropped = []
    page.route("**/api/verdicts**", handle_route)
    page.route("**/api/verdicts/*", handle_route)


def test_queue_double_click_or_key_repeat_judges_one_fact(page, server, run_directory):
    open_queue(page, server)
    page.click("[data-verdict=accepted]")
    expect_displayed_fact(page, FACTS[1])
    for event in ("down", "up"):  # the second click, after the next fact has appeared
        getattr(page.mouse, event)(click_count=2)
    page.focus("[data-verdict=rejected]")
    page.keyboard.down("Enter")
    expect_displayed_fact(page, FACTS[2])
    page.keyboard.down("Enter")  # an auto-repeat
    page.keyboard.press("s")
    expect_displayed_fact(page, FACTS[3])
    assert [accepted for _, accepted, _ in read_entries(run_directory)] == [True, False, None]


def test_undo_outside_queue_affects_only_displayed_fact(page, server, run_directory):
    server.add_verdict(FACTS[50], "rejected")
    open_queue(page, server)
    page.keyboard.press("a")
    expect_displayed_fact(page, FACTS[1])
    page.goto(f"{server.url}/#fact/{FACT_CODES[2]}")  # the queue has prefetched it
    expect_displayed_fact(page, FACTS[2])
    expect(page.locator("#undo")).to_be_disabled()
    page.keyboard.press("a")
    expect(page.locator("#current-fact .badge")).to_have_text("accepted")
    page.goto(f"{server.url}/#fact/{FACT_CODES[50]}")
    expect_displayed_fact(page, FACTS[50])
    page.keyboard.press("u")
    expect(page.locator("#current-fact .badge")).to_have_count(0)
    expected = [(FACT_CODES[0], True, "drawn"), (FACT_CODES[2], True, "picked")]
    assert read_entries(run_directory) == expected


def test_undo_after_reload_deletes_last_verdict(page, server, run_directory):
    open_queue(page, server)
    page.keyboard.press("r")
    expect_displayed_fact(page, FACTS[1])
    page.reload()
    page.click("#undo")
    expect_displayed_fact(page, FACTS[0])
    assert read_entries(run_directory) == []


def test_queue_retry_after_lost_response_applies_once(page, server, run_directory):
    open_queue(page, server)
    page.keyboard.press("a")
    expect_displayed_fact(page, FACTS[1])
    for method, key, expected in (("POST", "a", FACTS[2]), ("DELETE", "u", FACTS[1])):
        drop_next_response(page, method)
        page.keyboard.press(key)
        expect(page.locator("#error-banner")).to_be_visible()
        page.keyboard.press(key)
        expect_displayed_fact(page, expected)
    assert read_entries(run_directory) == [(FACT_CODES[0], True, "drawn")]


def test_disputes_conflicting_verdicts_are_shown_to_both_reviewers(page, browser, server):
    with browser.new_page() as other_page:
        page.clock.install()
        for reviewer in (page, other_page):
            open_queue(reviewer, server)
        for reviewer, key in ((page, "r"), (other_page, "a")):
            reviewer.keyboard.press(key)
            expect_displayed_fact(reviewer, FACTS[1])
        expect(other_page.locator("#disputes")).to_contain_text(
            "reviewer rejected it. Yours is later"
        )
        page.clock.fast_forward(5000)
        expect(page.locator("#disputes")).to_contain_text("reviewer accepted it. Theirs is later")
        expect(page.locator("#disputes a")).to_contain_text(HTML_MARKUP)
        other_page.keyboard.press("u")
        expect(other_page.locator("#current-fact .badge")).to_have_text("rejected")
        expect(other_page.locator("#disputes")).to_be_hidden()


def test_text_view_pasted_text_shows_facts_and_api_view_lists_routes(page, server):
    page.goto(f"{server.url}/#text")
    page.fill("textarea", "😀 <img src=x> Person000 was born in Land0.")
    page.fill("#extraction-form [name=threshold]", "0")
    page.click("text=Find facts")
    expect(page.locator("#extraction-results article").first.locator("mark")).to_have_text(
        ["Person000", "Land0"]
    )
    page.goto(f"{server.url}/docs")
    expect(page.locator("#api h3")).to_contain_text(["GET /health", "POST /extract"])


def test_api_cross_origin_page_cannot_read_or_write(page, server, run_directory, tmp_path):
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        Thread(target=site.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{site.server_port}/")
        site.shutdown()
    script = """([url, fact]) => {
        const post = { method: "POST", body: JSON.stringify({ fact, verdict: "accepted" }) };
        const headers = { "Content-Type": "application/json" };
        return Promise.allSettled([
            fetch(`${url}/api/facts`),
            fetch(`${url}/api/verdicts`, { ...post, mode: "no-cors" }),
            fetch(`${url}/api/verdicts`, { ...post, headers }),
        ]).then((results) => results.map((result) => result.status));
    }"""
    assert page.evaluate(script, [server.url, FACT_CODES[0]]) == ["rejected"] * 3
    assert not (run_directory / "verdicts.sqlite").exists()


def test_page_with_token_logs_in_and_keeps_fact_after_failed_verdict(
    browser, trained_model, tmp_path
):
    (write_run_directory(tmp_path, trained_model) / "report.html").write_text("<h1>The report</h1>")
    with start_server(tmp_path, FACTLOOM_TOKEN=(token := "x" * 16)) as server:
        (page := browser.new_page()).goto(f"{server.url}/#report")
        page.fill("[name=token]", token)
        page.keyboard.press("Enter")
        expect(page.frame_locator("iframe").locator("h1")).to_have_text("The report")
        page.click("nav >> text=Queue")
        page.select_option("#queue-order", "top")
        expect_displayed_fact(page, FACTS[0])
    page.keyboard.press("a")
    expect(page.locator("#error-banner")).to_contain_text("does not respond")
    expect_displayed_fact(page, FACTS[0])
