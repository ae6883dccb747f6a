import csv
import io
import re

import httpx
import pytest
from playwright.sync_api import expect

from app.demo.site import build_site
from app.progress import silent
from app.store.database import Database
from tests.sites import TOKEN_SECRET, eventually, now, post

MARKUP = "=1+1 <img src=x onerror=alert(1)>\"'</script>"
PAGES = [
    "Overview",
    "Sidebars",
    "Influence",
    "Experiments",
    "Models and jobs",
    "Forums",
    "Influencers",
    "Keys",
    "Advertise",
]


@pytest.fixture
def site(sqlite_site):
    """Every name in it is markup."""
    users = [f"{MARKUP} {number}" for number in range(6)]
    sqlite_site.load(
        [
            post(f"{MARKUP} {thread}", users[(thread + turn) % 6], thread + turn / 10, title=MARKUP, forum=MARKUP)
            for thread in range(60)
            for turn in range(3)
        ]
    )
    return sqlite_site


def sign_in(tab, site, key, path="/admin"):
    tab.goto(f"{site.api.base_url}{path}")
    tab.get_by_label("Admin or advertiser key").fill(key)
    press(tab, "Sign in")


def press(tab, name):
    tab.get_by_role("button", name=name, exact=True).first.click()


def visit(tab, name):
    tab.get_by_role("navigation", name="Pages").get_by_role("link", name=name, exact=True).click()
    expect(tab.locator("h1")).to_have_text(name)
    expect(tab.locator(".chart:not(:has(svg))")).to_have_count(0, timeout=60_000)


def test_an_admin_goes_from_sign_in_through_relearning_to_a_simulations_chart(site, tab):
    site.start("worker")
    sign_in(tab, site, "tl_wrong")
    expect(tab.locator("main [role=alert]")).to_contain_text("unknown or revoked")
    sign_in(tab, site, site.key("admin"), "/admin/jobs")
    press(tab, "Relearn now")
    expect(tab.locator(".badge")).to_have_text("succeeded", timeout=120_000)
    visit(tab, "Models and jobs")
    tab.get_by_label("Runs of each").fill("1000000")
    press(tab, "Simulate")
    expect(tab.locator("[role=alert]:visible")).to_contain_text("runs")
    tab.get_by_label("Runs of each").fill("10")
    press(tab, "Simulate")
    expect(tab.locator(".chart svg").first).to_contain_text("teabif", timeout=120_000)

    visit(tab, "Experiments")
    tab.get_by_label("Name").fill(MARKUP)
    press(tab, "Start")
    expect(tab.locator(".verdict")).to_contain_text("Too early")
    tab.locator("tr", has_text="tabi-live").get_by_role("button").click()
    expect(tab.locator(".lead")).to_contain_text("tabi-live was adopted")
    visit(tab, "Influencers")
    tab.get_by_role("link", name="Choose").first.click()
    tab.get_by_label("Topics").fill(MARKUP)
    press(tab, "Enrol")
    expect(tab.get_by_role("button", name="Withdraw")).to_be_visible()

    tab.set_viewport_size({"width": 360, "height": 700})
    for name in PAGES:
        visit(tab, name)
        assert tab.locator("main img").count() == 0
        assert (MARKUP in tab.locator("main").inner_text()) == (name not in ("Overview", "Keys")), name
        assert tab.evaluate("document.documentElement.scrollWidth") <= 360, name


def test_an_admin_manages_forums_and_keys(site, tab):
    sign_in(tab, site, site.key("admin"), "/admin/forums")
    tab.get_by_label("Readers").select_option("These groups")
    tab.get_by_label("Groups, with commas").fill("staff, mods")
    press(tab, "Save")
    expect(tab.locator(".badge")).to_have_text("saved")
    assert (site.api.offered("v"), bool(site.api.offered("v", group="mods"))) == ([], True)
    visit(tab, "Keys")
    press(tab, "Create key")
    headers = {"Authorization": f"Bearer {tab.locator('.key').inner_text()}"}
    assert site.api.get("/sidebar/v", headers=headers).status_code == 200
    press(tab, "Revoke")
    expect(tab.locator(".badge")).to_have_text("revoked")
    assert site.api.get("/sidebar/v", headers=headers).status_code == 401


def test_an_advertiser_gets_a_plan_and_its_csv(site, tab):
    history = [{"date": f"2024-03-{day:02}", "followers": 20_000 + day, "posts": 3} for day in range(1, 29)]
    site.api.ok("PUT", "/influencers/star", {"name": MARKUP, "contact": "@star", "history": history})
    sign_in(tab, site, site.key("advertiser"))
    expect(tab.get_by_role("navigation").get_by_role("link")).to_have_text(["Advertise"])
    tab.get_by_label("Ad", exact=True).fill("-2+3")
    press(tab, "Add an ad")
    tab.get_by_label("Worth").last.fill("8")
    tab.get_by_label("Budget").fill("500")
    press(tab, "Make a plan")
    expect(tab.locator(".chart svg").first).to_contain_text("Single-shot", timeout=120_000)
    plan = site.api.ok("POST", "/tisa/campaign", {"budget": 500, "ads": [{"value": 10}, {"value": 8}]})
    expect(tab.locator(".stat strong").first).to_have_text(f"{plan['total_cost']:,.2f}")
    assert plan["baselines"]["single_shot"]["total_cost"] <= 500
    assert plan["advertiser_value"] >= plan["baselines"]["single_shot"]["advertiser_value"] - 1e-9

    with tab.expect_download() as download:
        tab.get_by_role("link", name="Download CSV").click()
    rows = list(csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig"))))
    assert (rows[0]["name"], rows[0]["contact"], rows[0]["ad"]) == (f"'{MARKUP}", "'@star", "'-2+3")
    assert sum(float(row["cost"]) for row in rows) == pytest.approx(plan["total_cost"], abs=0.011)
    assert tab.goto(f"{site.api.base_url}/admin/keys").status == 403


def test_sessions_are_safe_and_end_with_their_key(site):
    key = site.key("admin")
    with httpx.Client(base_url=site.api.base_url) as browser:
        assert browser.post("/sign-in", data={"key": key}, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
        over_https = browser.post("/sign-in", data={"key": key}, headers={"Origin": "https://threadlift.example"})
        assert "Secure" in over_https.headers["Set-Cookie"]
        reply = browser.post("/sign-in", data={"key": key, "next": "//elsewhere.example"})
        cookie = reply.headers["Set-Cookie"]
        assert (reply.headers["Location"], "HttpOnly" in cookie, "SameSite=lax" in cookie) == ("/admin", True, True)
        assert key[-30:] not in cookie
        assert browser.get("/stats").status_code == 401

        csrf = re.search(r'name="csrf" value="(\w+)"', browser.get("/admin/keys").text)[1]
        for method, pattern in site.routes(pages_only=True):
            if method == "POST" and pattern != "/sign-in":
                assert browser.post(re.sub(r"\{\w+\}", "1", pattern), data={"csrf": "é"}).status_code == 403, pattern
        form = {"csrf": csrf, "role": "forum"}
        assert browser.post("/admin/keys", data=form, headers={"Sec-Fetch-Site": "same-site"}).status_code == 403
        assert browser.post("/admin/keys", data=form).status_code == 200

        kept = dict(browser.cookies)
        browser.post("/sign-out", data={"csrf": csrf})
        assert httpx.get(f"{browser.base_url}/admin", cookies=kept).status_code == 303
        browser.post("/sign-in", data={"key": key})
        site.run("keys", "revoke", key)
        site.api.ok("PATCH", "/threads", [])
        assert browser.get("/admin").status_code == 303


def test_an_empty_site_gets_next_steps_and_no_charts(open_site, database_url):
    with open_site(database_url) as site:
        pages = {
            path: site.api.get(path)
            for method, path in site.routes(pages_only=True)
            if method == "GET" and "{" not in path
        }
    assert {path for path, page in pages.items() if page.is_error} == {"/demo"}
    assert [path for path, page in pages.items() if "data-chart=" in page.text] == []
    assert "threadlift import" in pages["/admin"].text


def test_the_overview_counts_what_members_did(open_site, database_url):
    with open_site(database_url) as site:
        api = site.api
        site.load([post("1", "a", 0), post("2", "a", 1)])
        for user in "bcde":
            api.sidebar(user, record=True, algorithm="tabi" if user == "e" else "latest")
        api.ok("POST", "/events", [{"user_id": user, "thread_id": "1", "type": "click"} for user in "bc"])
        api.add(*({**post(thread, user, 0), "created_at": now()} for thread, user in ("1b", "2c", "1d")))

        def figures():
            return dict(re.findall(r"<span>([^<]*)</span><strong>([^<]*)", api.get("/admin").text))

        eventually(lambda: figures().get("Impressions") == "4")
        assert list(figures().values()) == ["3", "4", "2", "1", "25.0%", "Not yet"]


def test_the_demo_has_something_on_every_page_and_a_forum_to_post_in(sqlite_site, monkeypatch, tab):
    monkeypatch.setenv("THREADLIFT_TOKEN_SECRET", TOKEN_SECRET)
    monkeypatch.setenv("THREADLIFT_THREAD_URL", "/demo?thread={thread_id}")
    with Database(sqlite_site.url) as database:
        demo = build_site(database, silent)
    tab.goto(f"{sqlite_site.api.base_url}/sign-in#{demo.admin_key}")
    for name in [*PAGES, "Sample forum"]:
        visit(tab, name)
        text = tab.locator("main").inner_text()
        assert ("is generated" in text, "Next step" in text) == (True, False), name
    links = tab.locator("threadlift-sidebar a")
    best = links.first.get_attribute("href")
    links.first.click()
    press(tab, "Post a reply")
    expect(tab.locator(".threads li").last).to_contain_text(f"{tab.get_by_label('You are').input_value()} posted")
    tab.get_by_role("link", name="Back to the latest").click()
    expect(links).to_have_count(5)
    assert best not in [link.get_attribute("href") for link in links.all()]
