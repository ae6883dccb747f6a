import pytest
from playwright.sync_api import expect

from tests.conftest import ROOT
from tests.discourse import SECRET, Discourse, connect
from tests.sites import TOKEN_SECRET, eventually, free_port, post, token

MARKUP = '<img src=x onerror=alert(1)> & "quotes" <script>alert(2)</script> ' + "long" * 60
USER = "Zoë/7 ?#"
THEME = ROOT / "integrations" / "discourse" / "javascripts" / "discourse"


@pytest.fixture
def forum(sqlite_site, monkeypatch):
    """A site on another origin than Threadlift's."""
    forum = Discourse()
    forum.address = connect(sqlite_site, forum, monkeypatch)
    monkeypatch.setenv("THREADLIFT_ALLOWED_ORIGINS", forum.address)
    return forum


@pytest.fixture
def show(sqlite_site, forum, monkeypatch, tab):
    monkeypatch.setenv("THREADLIFT_TOKEN_SECRET", TOKEN_SECRET)
    monkeypatch.setenv("THREADLIFT_THREAD_URL", "/t/{thread_id}")
    titles = {"1": "One", "2": "Two", "3": "Three", "4": "Four", "a b": MARKUP, "5": "Five", "6": None}
    posts = [post(id_, "a", hour, title=title) for hour, (id_, title) in enumerate(titles.items())]
    sqlite_site.load([*posts[:-2], {**posts[-2], "url": "javascript:alert(3)"}, posts[-1]])
    sqlite_site.api.ok("PUT", "/admin/algorithm", {"algorithm": "latest"})

    def show(attributes="", page=""):
        forum.pages["/"] = f"""<!doctype html><meta charset=utf-8><meta name=viewport content="width=device-width">
            <style>a {{ color: rgb(1, 2, 3) }}</style><script src="{sqlite_site.api.base_url}/widget.js" async></script>
            <threadlift-sidebar token="{token(USER)}" {attributes}></threadlift-sidebar>{page}"""
        tab.goto(forum.address)
        return tab.locator("threadlift-sidebar a")

    return show


def test_it_shows_text_in_the_pages_look_and_fits_a_phone(show, tab):
    tab.set_viewport_size({"width": 320, "height": 600})
    links = show("size=3")
    expect(links).to_have_text(["Five", MARKUP, "Four"])
    assert [link.evaluate("link => link.pathname") for link in links.all()] == ["/t/5", "/t/a%20b", "/t/4"]
    expect(links.first).to_have_css("color", "rgb(1, 2, 3)")
    assert tab.evaluate("document.documentElement.scrollWidth") <= 320
    assert (ROOT / "app" / "web" / "static" / "widget.js").stat().st_size < 10_000


def test_it_leaves_out_what_the_page_shows_and_reports_the_read(sqlite_site, show):
    links = show(
        'thread="5" size=2', '<a href="/t/4-four?sid=1#top">Four</a><a href="/t/33">Other</a><p data-thread-id="a b">'
    )
    expect(links).to_have_text(["Three", "Two"])
    eventually(lambda: "5" not in sqlite_site.api.offered(USER))
    assert "4" in sqlite_site.api.offered(USER)


def test_it_looks_past_a_long_list_of_links(sqlite_site, show):
    sqlite_site.api.add(*(post(f"n{number}", "a", 9 + number, title="New") for number in range(60)))
    expect(show("size=1", "".join(f'<a href="/t/n{number}">New</a>' for number in range(60)))).to_have_text(["Five"])


def test_it_works_by_keyboard_and_reports_dismissals_and_clicks(sqlite_site, forum, show, tab):
    links = show("size=2")
    expect(links).to_have_text(["Five", MARKUP])
    for key in ("Tab", "Tab", "Enter"):
        tab.keyboard.press(key)
    expect(links).to_have_text([MARKUP, "Four"])
    expect(links.first).to_be_focused()
    forum.pages["/t/a%20b"] = "The thread"
    tab.keyboard.press("Enter")
    expect(tab.locator("body")).to_have_text("The thread")
    eventually(lambda: sqlite_site.api.offered(USER) == ["6", "4", "3", "2", "1"])


def test_it_shows_nothing_when_the_service_is_down(sqlite_site, show, tab):
    expect(show()).to_have_count(5)
    tab.route(f"{sqlite_site.api.base_url}/**", lambda route: route.abort())
    tab.locator("threadlift-sidebar").evaluate("widget => widget.refresh()")
    assert tab.locator("threadlift-sidebar").inner_html() == ""


def test_the_theme_component_signs_in_and_gives_the_site_the_last_word(sqlite_site, forum, monkeypatch, tab):
    for id_, groups in {1: None, 2: ["staff"], 3: ["owners"], 4: None}.items():
        forum.set_category(id_, groups)
    for category in (1, 1, 2, 3, 4, 1):
        forum.start_topic(category, 1)
    sqlite_site.run("import", forum.address)
    # Threadlift hears of neither change.
    forum.set_category(4, ["owners"])
    forum.edit_topic(2, title=MARKUP)

    service = f"http://127.0.0.1:{(port := free_port())}"
    monkeypatch.setenv("THREADLIFT_PUBLIC_URL", service)
    monkeypatch.setenv("THREADLIFT_DISCOURSE_CONNECT_SECRET", SECRET)
    api = sqlite_site.enter_context(sqlite_site.server(port))
    api.ok("PUT", "/admin/algorithm", {"algorithm": "latest"})
    forum.pages = {
        "/lib/api.js": "export const apiInitializer = (run) => run({ getCurrentUser: () => ({}) })",
        "/lib/get-url.js": "export default (path) => path",
        "/lib/load-script.js": """export default (src) => new Promise((onload) =>
            document.head.append(Object.assign(document.createElement("script"), { src, onload })))""",
        "/theme.js": (THEME / "api-initializers" / "threadlift.js").read_text(),
        "/": f"""<meta charset=utf-8><script type=importmap>{{"imports": {{"discourse/lib/api": "/lib/api.js",
            "discourse/lib/get-url": "/lib/get-url.js", "discourse/lib/load-script": "/lib/load-script.js"}}}}</script>
            <script>settings = {{ threadlift_url: "{service}/", heading: "For you", size: 5 }}</script>
            <script type=module src=/theme.js></script><threadlift-discourse thread=6></threadlift-discourse>""",
    }
    with tab.expect_console_message(lambda line: "answered 401" in line.text):
        tab.goto(forum.address)
    expect(tab.locator("a")).to_have_count(0)

    forum.visitor = ("9", ["staff"])
    with tab.expect_response("**/discourse/token?*") as reply:
        tab.reload()
    expect(tab.locator("a")).to_have_text(["Topic 3", MARKUP, "Topic 1"])
    assert api.get(reply.value.url).status_code == 401  # The address alone, as a proxy logs it, is worth nothing.

    forum.requests.clear()
    tab.locator("threadlift-discourse").evaluate("widget => widget.setAttribute('thread', 3)")
    expect(tab.locator("a")).to_have_text([MARKUP, "Topic 1"])
    assert "/session/sso_provider" not in forum.requests
