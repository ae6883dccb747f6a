import json

from xopen import xopen

POSTS = """<?xml version="1.0" encoding="utf-8"?>
<posts>
  <row Id="1" PostTypeId="1" OwnerUserId="7" CreationDate="2024-03-01T10:00:00.000" Title="Is &lt;b&gt; bold?"
       Tags="|html|" Body="secret-body" />
  <row Id="2" PostTypeId="2" ParentId="1" OwnerUserId="8" CreationDate="2024-03-01T09:00:00.000" />
  <row Id="3" PostTypeId="1" CreationDate="2024-03-01T11:00:00.000" Title="Closed" ClosedDate="2024-03-02T00:00:00" />
  <row Id="4" PostTypeId="5" OwnerUserId="-1" CreationDate="2024-03-01T11:00:00.000" />
  <row Id="1000000001" PostTypeId="1" OwnerUserId="-1" CreationDate="2024-03-01T12:00:00.000" Title="Made up" />
</posts>"""
COMMENTS = """<comments>
  <row Id="1" PostId="2" UserId="9" CreationDate="2024-03-01T12:00:00.000" />
  <row Id="2" PostId="4" UserId="9" CreationDate="2024-03-01T12:00:00.000" />
</comments>"""


def test_a_stack_exchange_folder(sqlite_site):
    site = sqlite_site
    site.file("\ufeff" + POSTS, "Posts.xml")
    site.file(COMMENTS, "Comments.xml")
    assert site.json("import", site.folder, "--public")["accepted"] == 4
    assert [thread["title"] for thread in site.api.sidebar("nobody")["threads"]] == ["Is <b> bold?"]
    assert site.api.offered("9") == []
    site.file(POSTS[:300], "Posts.xml")
    assert "Posts.xml" in site.fails("import", site.folder)


def test_reddit_comments_meet_their_submissions_from_another_file(sqlite_site):
    site, common = sqlite_site, {"subreddit": "tea", "created_utc": 1709280000}
    comments = [
        {**common, "id": "a", "link_id": "t3_a", "author": "ann", "created_utc": "1709280060", "body": "\ud83d"},
        {**common, "id": "b", "link_id": "t3_a", "author": "[deleted]"},
    ]
    submission = {**common, "id": "a", "author": "bob", "title": "Black &amp; green", "permalink": "/r/tea/a/"}
    for name, records in {"RC.zst": comments, "RS.zst": [submission]}.items():
        with xopen(site.folder / name, "w") as file:
            file.writelines(json.dumps(record) + "\n" for record in records)
        assert site.json("import", site.folder / name, "--public")["accepted"] == len(records)
    thread = site.api.sidebar("nobody")["threads"][0]
    assert (thread["title"], thread["url"], thread["forum"]) == (
        "Black & green",
        "https://www.reddit.com/r/tea/a/",
        "tea",
    )
    assert (site.api.stats()["users"], site.api.offered("ann")) == (2, [])


def test_real_dumps(real_data, site):
    report = site.json("import", real_data / "native" / "stackexchange", "--public")
    assert (report["accepted"], report["rejected"], site.api.stats()["threads"]) == (556 + 1095 + 3454, 0, 556)
    report = site.json("import", real_data / "native" / "reddit-comments.ndjson.gz", "--public")
    assert (report["accepted"], report["rejected"]) == (3666, 0)
