from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import pytest

from app import limits
from tests.sites import START, eventually, post


@pytest.fixture
def api(site):
    site.run("forums", "set", "default", "--public")
    return site.api


def card(api, user="reader", **params):
    return api.sidebar(user, **params)["threads"][0]


def test_keys_are_hashed_listed_and_revoked(site):
    api = site.api
    key = site.run("keys", "create", "--role", "forum", "--name", "web").strip()
    headers = {"Authorization": f"Bearer {key}"}
    assert api.get("/sidebar/a", headers=headers).status_code == 200
    listed = site.json("keys", "list")[-1]
    assert (listed["role"], listed["name"], listed["revoked_at"]) == ("forum", "web", None)
    assert not any(key[-30:].encode() in path.read_bytes() for path in site.folder.glob("site.db*"))
    assert key not in site.run("keys", "list")
    site.run("keys", "revoke", listed["id"])
    eventually(lambda: api.get("/sidebar/a", headers=headers).status_code == 401)
    assert "keys list" in site.fails("keys", "revoke", "unknown")


def test_ids_are_opaque_text(api):
    ids = ["007", "7", "a/b", "a b", "100%", "Ünï 名前 🙂", "'; DROP TABLE posts; --", "a?b#c", "\\.", "NULL", '"']
    assert api.add(*(post(id_, id_, 0, post_id=id_) for id_ in ids))["accepted"] == len(ids)
    for id_ in ids:
        assert api.sidebar(id_)["user"] == id_
        assert set(api.offered(id_)) == set(ids) - {id_}
    assert api.add(post(7, 7, 0, post_id=7))["duplicates"] == 1
    for id_ in ids:
        api.ok("DELETE", f"/threads/{quote(id_, safe='')}")
    assert api.offered("reader") == []


def test_each_bad_post_is_reported_and_the_rest_are_kept(api):
    good = post("1", "a", 0)
    faults = {
        "post_id": [None, "", 1.5, True, "x" * 501, "a\0b"],
        "thread_id": [None, [], "a\nb"],
        "created_at": ["soon", "20240301", None, True, "1969-01-01T00:00:00Z", 1e300, "0001-01-01T00:00:00+14:00"],
        "thread_state": ["locked?"],
        "tags": ["one", [1]],
    }
    bad = [(field, {**good, field: value}) for field, values in faults.items() for value in values]
    bad += [("item", "text"), ("user_id", {name: good[name] for name in good if name != "user_id"})]
    tomorrow = {**good, "created_at": (datetime.now(UTC) + timedelta(hours=25)).isoformat()}
    receipt = api.add(*(item for _, item in bad), tomorrow, good, good, {**good, "user_id": "b"})
    assert (receipt["accepted"], receipt["duplicates"]) == (1, 1)
    reasons = {item["index"]: item["reason"] for item in receipt["rejected"]}
    assert all(reasons[index].startswith(field) for index, (field, _) in enumerate(bad))
    assert "time zone" in reasons[len(bad)]
    assert "another member" in reasons[len(bad) + 3]
    assert api.stats() == {"users": 1, "threads": 1, "posts": 1, "edges": 0, "model_version": None}


def test_times_in_any_form_are_one_instant(api):
    forms = ["2024-03-01T00:00:00", "2024-03-01 05:30:00+05:30", START.timestamp(), int(START.timestamp()) * 1000]
    assert api.add(*(post("1", "a", 0, created_at=form) for form in forms))["duplicates"] == 3


def test_bad_requests_get_a_problem_that_names_the_field(api):
    for method, path, body, field in [
        ("GET", "/sidebar/a?size=0", None, "size"),
        ("GET", "/sidebar/a?size=many", None, "size"),
        ("GET", "/sidebar/a?algorithm=best", None, "algorithm"),
        ("GET", "/sidebar/a?exclud=1", None, "exclud"),
        ("GET", "/sidebar/a?" + "&exclude=1" * 501, None, "exclude"),
        ("GET", "/sidebar/", None, "user"),
        ("GET", "/sidebar/a%00b", None, "user"),
        ("POST", "/posts", "{", "body"),
        ("POST", "/posts", "{}", "body"),
        ("POST", "/posts", b"[\xff]", "body"),
        ("POST", "/posts", str([0] * (limits.BATCH + 1)), "body"),
        ("PATCH", "/threads/1", '{"state": "shut"}', "state"),
        ("PATCH", "/threads/1", '{"state": null}', "state"),
        ("PATCH", "/threads/1", '{"stat": "hidden"}', "stat"),
        ("PATCH", "/threads/1", '{"url": "javascript:alert(1)"}', "url"),
        ("PATCH", "/threads/1", r'{"title": "\u0000"}', "title"),
        ("PATCH", "/threads/1", r'{"title": "\ud800"}', "title"),
        ("PATCH", "/threads", '[{"state": "hidden"}]', "0.thread_id"),
        ("PATCH", "/posts/1", '{"thread_id": NaN}', "thread_id"),
        ("PATCH", "/users/1", '{"bot": "perhaps"}', "bot"),
        ("PUT", "/forums/f", "{}", "public"),
        ("PUT", "/forums/f", '{"public": true, "groups": ["staff"]}', "groups"),
        ("DELETE", "/users/%00", None, "id"),
    ]:
        response = api.request(method, path, content=body, headers={"Content-Type": "application/json"})
        assert response.status_code in (400, 422), (path, body)
        assert response.headers["Content-Type"] == "application/problem+json"
        assert field in response.json()["detail"]
    assert "Content-Type" in api.post("/posts", data={"a": "b"}).json()["detail"]
    assert api.post("/posts", content=b" " * (limits.BODY_BYTES + 1)).status_code == 413
    assert api.get("/nowhere").json()["status"] == 404
    assert api.add()["accepted"] == 0


def test_the_earliest_post_describes_the_thread_until_a_patch_does(api):
    api.add(post("1", "b", 2, title="Re: Hello", url="javascript:alert(1)"))
    assert (card(api)["title"], card(api)["url"]) == ("Re: Hello", None)
    api.add(post("1", "a", 1, title="Hel\0lo", url="/t/1"), post("1", "c", 3), post("1", "d", 4, title="Re: Hello"))
    assert (card(api)["title"], card(api)["url"]) == ("Hello", "/t/1")
    api.add(post("1", "a", 1, title="Hello, edited"))
    assert card(api)["title"] == "Hello, edited"
    api.ok("PATCH", "/threads/1", {"title": "Welcome"})
    api.add(post("1", "e", 0, title="Earlier still"))
    assert card(api)["title"] == "Welcome"


def test_only_a_patch_moves_or_reopens_a_thread(api):
    api.ok("PUT", "/forums/open", {"public": True})
    api.add(post("1", "a", 0, forum="staff"), post("2", "a", 0, thread_state="closed"))
    receipt = api.add(post("1", "b", 1, forum="open"), post("2", "b", 1, thread_state="open"))
    assert "another forum" in receipt["notes"][-1]
    assert api.offered("reader") == []
    api.ok("PATCH", "/threads", [{"thread_id": "1", "forum": "open"}, {"thread_id": "2", "state": "open"}])
    receipt = api.add(post("1", "a", 0, forum="staff"), post("2", "a", 0, thread_state="closed", state="hidden"))
    assert "ignored: 'state'" in receipt["notes"][0]
    assert "only another PATCH" in receipt["notes"][-1]
    assert set(api.offered("reader")) == {"1", "2"}


def test_changes_to_ids_not_yet_seen_are_remembered(site, api):
    api.ok("PATCH", "/threads/hidden", {"state": "hidden"})
    api.ok("DELETE", "/threads/deleted")
    api.ok("DELETE", "/posts/emptied-a-0")
    api.ok("PATCH", "/posts/split-a-0", {"thread_id": "target"})
    posts = [post(thread, "a", 0, thread_state="open") for thread in ("hidden", "deleted", "emptied", "split")]
    assert api.add(*posts)["accepted"] == 4
    assert site.load(posts)["duplicates"] == 4
    assert api.offered("reader") == ["target"]


def test_a_split_thread_is_as_private_as_its_source(api):
    api.ok("PUT", "/forums/staff", {"public": False, "groups": ["mods"]})
    api.ok("PATCH", "/posts/early", {"thread_id": "split early"})
    api.add(post("1", "a", 0, forum="staff", post_id="early"), post("1", "a", 1, post_id="late"))
    api.add(post("2", "a", 0, thread_state="hidden", post_id="hidden"))
    api.ok("PATCH", "/posts/late", {"thread_id": "split late"})
    api.ok("PATCH", "/posts/hidden", {"thread_id": "split hidden"})
    assert api.offered("reader") == []
    assert set(api.offered("reader", group="mods")) == {"split early", "split late"}
    api.add(post("split late", "a", 2, forum="default"))
    assert api.offered("reader") == ["split late"]


def test_erasure_is_final(site, api):
    posts = [
        post(str(n), user, n + turn / 2, user_name=f"{user} name", post_id=f"{n}.{turn}")
        for n in range(3)
        for turn, user in enumerate(["leaver", "b"])
    ]
    site.load(posts)
    site.run("learn")
    assert "leaver" in site.run("export", "influence")
    api.ok("DELETE", "/users/leaver")
    assert [path.name for path in site.folder.glob("site.db*") if b"leaver" in path.read_bytes()] == []
    api.ok("PATCH", "/users/leaver", {"name": "leaver name"})
    assert site.load([*posts, post("3", "leaver", 9)])["duplicates"] == 6
    assert "leaver" not in site.run("export", "influence")
    assert api.stats() == {"users": 1, "threads": 4, "posts": 7, "edges": 0, "model_version": 1}
    site.run("learn")
    assert "leaver" not in site.run("export", "influence")


def test_the_docs_need_no_other_host_and_have_examples(sqlite_site):
    api = sqlite_site.api
    assert "https://" not in api.get("/docs").text
    schema = api.ok("GET", "/openapi.json")
    assert "Problem" in schema["components"]["schemas"]
    parameters = {parameter["name"] for parameter in schema["paths"]["/sidebar/{user}"]["get"]["parameters"]}
    assert parameters == {"user", "size", "algorithm", "record", "forum", "exclude", "group"}
    for path, operations in schema["paths"].items():
        for operation in operations.values():
            assert operation["description"]
            if "requestBody" in operation:
                assert operation["requestBody"]["content"]["application/json"]["schema"]["examples"], path
