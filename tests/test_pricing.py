"""Pricing as advertisers and the site meet it."""

from datetime import date, timedelta

import numpy as np
import pytest

from tests.sites import at, post

ADS = [{"id": "a", "value": 10}, {"id": "b", "value": 8}]
EXAMPLE_A = {"audience": 10000, "posts_per_period": 10, "growth": 20, "churn": 0.02, "ads": ADS}
EXAMPLE_B = {
    "payoff": "exposure",
    "nodes": [600, 800, 1000],
    "audience": 1000,
    "posts_per_period": 3,
    "annoyance_cost": 10,
    "churn": 0.1,
    "growth": 100,
    "discount": 0.8,
    "ads": ADS,
}


def close(*values):
    return pytest.approx(list(values), abs=1e-6)


def summary(package):
    deal = [[ad["posts"], ad["price"]] for ad in package["ads"]]
    return [*deal[0], *deal[1], package["influencer_value"], package["advertiser_value"]]


def history(followers, ads, posts=None):
    days = zip(followers, ads, posts or [None] * len(ads), strict=True)
    return [
        {"date": str(date(2024, 1, 1) + timedelta(day)), "followers": count, "ads": sold, "posts": written}
        for day, (count, sold, written) in enumerate(days)
    ]


def test_the_worked_examples(sqlite_site):
    api = sqlite_site.api

    def quote(example, **changes):
        return api.ok("POST", "/tisa/policy", {**example, **changes})

    a = quote(EXAMPLE_A)
    assert summary(a) == close(2, 17.227241, 1, 14.066639, 387.802201, 387.802201)
    single, static = summary(a["baselines"]["single_shot"]), summary(a["baselines"]["static"])
    assert [single[0], single[2], *single[4:], *static[4:]] == close(2, 2, *[372.786503] * 2, 1178.831716, -433.258710)
    assert a["forecast"]["audience"][:3] == close(10000, 9420, 8874.8)
    assert a["forecast"]["spend"][1] == pytest.approx(0.942 * a["total_cost"])
    assert ("discount" in a["assumed"], "churn" in a["assumed"], a["churn_range"]) == (True, False, None)
    for horizon, price, *values in ((1, 5.651829, 8.410121, 71.541392), (3, 5.963424, 24.036211, 191.501133)):
        assert summary(quote(EXAMPLE_A, concept="posted", horizon=horizon)) == close(2, price, 1, price, *values)

    b = quote(EXAMPLE_B)
    assert (summary(b)[:4], b["grid"]["posts"]) == (close(2, 2.622548, 0, None), [2, 2, 2])
    assert [2 * value for value in b["grid"]["influencer_value"]] == close(16.883497, 17.327327, 15.138585)
    assert [sum(summary(b["baselines"]["single_shot"])[4:])] == close(14.601250)
    low, high = quote(EXAMPLE_B, concept="nash"), quote(EXAMPLE_B, concept="nash", price_floor=0.5)
    assert (low["deal"], low["grid"]["posts"], high["grid"]["posts"]) == (False, [0, 0, 0], [2, 1, 1])
    assert (high["grid"]["influencer_value"], high["degenerate"]) == (close(2.672138, 1.726151, 1.298236), True)

    days = history([1000, 1011, 1015, 1015, 1024, 1019, 1025, 1034, 1033], [0, 1, 2, 0, 3, 1, 0, 2, 0])
    c = api.ok("PUT", "/influencers/c", {"history": days})["estimate"]
    names = ["churn_fitted", "churn_standard_error", "churn"]
    assert [c[name] for name in names] == pytest.approx([0.00485444, 0.00030960, 0.00478764], abs=1e-8)
    names = ["noise", "churn_weight", "growth", "rho", "trend_slope", "trend_intercept"]
    assert [c[name] for name in names] == close(0.944932, 0.976597, 9.630781, -0.987711, 3.75, 1004.555556)
    weekly = api.ok("GET", "/tisa/policy", user="c")
    assert (weekly["period"], weekly["assumed"]["period"], weekly["churn_source"]) == ("week", "week", "history")
    used = [weekly["parameters"][name] for name in ("audience", "growth", "noise", "discount")]
    assert used == pytest.approx([1033, 7 * c["growth"], 7**0.5 * c["noise"], 0.95**7])

    options = ["--audience", 10000, "--value", 10, "--value", 8, "--growth", 20, "--churn", 0.02]
    assert summary(sqlite_site.json("tisa", *options)) == summary(a)
    assert "Pay 48.52 USD a day" in sqlite_site.run("tisa", *options)


def test_bad_input_names_its_field_and_no_deal_says_why(sqlite_site):
    api = sqlite_site.api
    for field, changes in [
        ("audience", {"audience": -1}),
        ("audience", {"audience": None}),
        ("audience", {"audience": "NaN"}),
        ("discount", {"discount": 1}),
        ("churn", {"churn": 0.2}),
        ("concept", {"concept": "posted", "payoff": "exposure"}),
        ("solver", {"solver": "learning"}),
        ("ads", {"ads": [{}] * 21}),
        ("ads", {"ads": [{"value": 1, "click_rate": 0.1}]}),
        ("posts_per_period", {"posts_per_period": 1001}),
        ("posts_per_period", {"posts_per_period": 1000, "churn": 0, "payoff": "exposure"}),
        ("nodes", {"payoff": "exposure", "nodes": [1, 2]}),
        ("sweeps", {"payoff": "exposure", "noise": 500, "solver": "learning", "sweeps": 10**6}),
        ("prize", {"prize": 3}),
    ]:
        reply = api.post("/tisa/policy", json={**EXAMPLE_A, **changes})
        assert (reply.status_code, field in reply.json()["detail"]) == (422, True), changes
    for reason, changes in [
        ("no audience", {"audience": 0}),
        ("annoyance", {"posts_per_period": 1}),
        ("price_cap", {"price_cap": 0.01}),
    ]:
        reply = api.ok("POST", "/tisa/policy", {**EXAMPLE_A, **changes})
        assert (reply["deal"], reply["total_cost"], reason in reply["reason"]) == (False, 0, True)
    by_click = api.ok("POST", "/tisa/policy", {**EXAMPLE_A, "ads": [{"click_rate": 0.02, "value_per_click": 0.5}]})
    assert by_click["ads"] == api.ok("POST", "/tisa/policy", {**EXAMPLE_A, "ads": [{"value": 10}]})["ads"]


def test_advertisers_see_only_enrolled_members_whose_limits_hold(site):
    own = [post(f"t{number}", "host", number) for number in range(30)]
    site.load([*own, post("t1", "a", 2), post("t2", "b", 3), post("t2", "a", 4), post("other", "c", 4)])
    api = site.api
    api.ok("PUT", "/forums/staff", {"public": False, "groups": ["staff"]})
    api.add(post("secret", "host", 5, forum="staff"), post("secret", "d", 6))
    api.ok("POST", "/events", [{"user_id": "reader", "thread_id": "t3", "type": "read"}])
    advertiser = {"Authorization": f"Bearer {site.key('advertiser')}"}

    def ask(user, **params):
        return api.get("/tisa/policy", params={"user": user, "value": 30, **params}, headers=advertiser)

    assert (ask("host").status_code, ask("host").content) == (404, ask("nobody").content)
    enrolled = api.ok("PUT", "/influencers/host", {"topics": ["Rail"]})
    assert (enrolled["audience"], enrolled["audience_source"], enrolled["posts_per_day"]) == (3, "forum", 1)
    free = ask("host").json()
    assert (free["ads"][0]["posts"], [row["churn"] for row in free["churn_range"]]) == (3, [0, 0.006])

    api.ok("PUT", "/influencers/host", {"audience": 10_000, "max_ads": 2, "min_price": 70})
    limited = ask("host", influencer_share=0, posts_per_period=50).json()["ads"][0]
    assert (limited["posts"] <= 2, limited["price"] >= 70) == (True, True)
    assert "least price" in ask("host", audience=100).json()["reason"]
    assert [row["user"] for row in api.get("/tisa/influencers?topic=rail", headers=advertiser).json()] == ["host"]
    plan = api.post("/tisa/campaign", json={"budget": 100, "ads": [{"value": 30}]}, headers=advertiser).json()
    assert ([row["user"] for row in plan["influencers"]], plan["total_cost"] <= 100) == (["host"], True)

    api.ok("DELETE", "/influencers/host")
    assert (ask("host").content, api.ok("GET", "/tisa/influencers")) == (ask("nobody").content, [])


def test_planted_churn_is_recovered_though_busy_days_hide_it(sqlite_site):
    rng, followers = np.random.default_rng(0), [20_000]
    posts = rng.integers(2, 12, 200)
    ads = rng.binomial(posts, 0.2)
    for written, sold in zip(posts[:-1], ads, strict=False):
        followers.append(round(followers[-1] * (1 - 0.005 * sold) + 25 * written + rng.normal(0, 10)))
    api = sqlite_site.api
    found = api.ok("PUT", "/influencers/x", {"history": history(followers, ads.tolist(), posts.tolist())})["estimate"]
    assert [found["churn"], found["noise"]] == pytest.approx([0.005, 10], rel=0.1)

    api.ok("PUT", "/influencers/y", {"history": history(followers, [0] * 200)})
    figures = api.ok("GET", "/tisa/figures/followers.json") | api.ok("POST", "/tisa/figures/policies.json", EXAMPLE_A)
    assert [len(figures[f"figure_{number}"]) for number in range(2, 9)] == [1, 32, 199, 1, 36, 36, 27]
    assert figures["figure_5"][0]["rho"] == pytest.approx(found["rho"])
    assert "beside a Gaussian" in api.get("/tisa/figures/followers.svg").text
    assert "by threshold" in api.post("/tisa/figures/policies.svg", json={"preset": "paper"}).text


def test_a_follower_file_enrols_only_when_told_and_reports_bad_rows(site):
    rows = "a;2024-01-01;1.000;1\na;2024-01-02;1.010;0\na;2024-01-04;1.020;0\nb;2024-01-01;many;0\na;2024-01-02;7;0\n"
    path = site.file("Account;Day;Followers;Ads\n" + rows)
    assert "--enrol" in site.fails("influencers", "import", path)
    for _ in range(2):
        report = site.json("influencers", "import", path, "--enrol")
        assert (report["accepted"], [row["line"] for row in report["reasons"]]) == (3, [5, 6])
    (member,) = site.json("influencers", "list")
    assert (member["audience"], member["estimate"]["days"], member["estimate"]["pairs"]) == (1020, 3, 1)


@pytest.mark.parametrize(("name", "accounts"), [("twitter_verge_2022", 100), ("twitter_long", 3)])
def test_real_follower_files_load(sqlite_site, real_data, name, accounts):
    path = real_data / "followers" / f"{name}.csv"
    report = sqlite_site.json("influencers", "import", path, "--enrol")
    assert (report["accepted"], report["members"]) == (len(path.read_text().splitlines()) - 1, accounts)
    estimates = [member["estimate"] for member in sqlite_site.json("influencers", "list")]
    assert {estimate["churn_source"] for estimate in estimates} == {"prior"}
    assert sqlite_site.api.ok("POST", "/tisa/campaign", {"budget": 50_000})["deal"]


def test_members_are_listed_by_their_reach(sqlite_site):
    sqlite_site.load([post("t", user, hour) for hour, user in enumerate("abc")])
    sqlite_site.load_graph([("a", "b", 0.5, ""), ("b", "c", 0.4, ""), ("b", "a", 0.1, "")])
    listed = sqlite_site.api.ok("GET", "/admin/reach")
    assert [(row["user"], row["reach"]) for row in listed] == [("a", pytest.approx(0.7)), ("b", pytest.approx(0.5))]
    assert sqlite_site.json("influencers", "top") == listed


def test_days_with_unknown_ads_and_old_days_mislead_nobody(site):
    followers, days = 20_000.0, []
    for number in range(120):
        ads = 1 + number * number % 3
        day = {"date": at(24 * number)[:10], "followers": round(followers)}
        days.append(day | ({"ads": ads} if number >= 90 else {}))
        followers += 200 - 0.01 * ads * followers
    site.api.ok("PUT", "/influencers/m", {"audience": 5000, "posts_per_day": 4})
    member = site.api.ok("PUT", "/influencers/m", {"history": days})
    assert (member["audience"], member["posts_per_day"]) == (5000, 4)
    assert [member["estimate"][name] for name in ("churn", "growth")] == pytest.approx([0.01, 200], rel=0.02)
    assert site.api.ok("PUT", "/influencers/m", {"audience": None})["audience"] == days[-1]["followers"]
    rows = "user_id,date,followers\nm,2025-03-30T00:00:00+00:00,7\nm,2025-03-31T00:00:00+01:00,1.2426E+04\n"
    assert site.json("influencers", "import", site.file(rows))["accepted"] == 2
