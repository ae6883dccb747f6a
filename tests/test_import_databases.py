from contextlib import contextmanager

import pytest
from sqlalchemy import make_url

from tests.conftest import connect, scratch_database
from tests.sites import post

DISCOURSE = """
CREATE TABLE categories (id int, name text, read_restricted boolean, topic_id int);
CREATE TABLE groups (id int, name text);
CREATE TABLE category_groups (category_id int, group_id int, permission_type int);
CREATE TABLE users (id int, username text);
CREATE TABLE topics (id int, category_id int, title text, slug text DEFAULT 'a-slug', archetype text DEFAULT 'regular',
  visible boolean DEFAULT true, closed boolean DEFAULT false, archived boolean DEFAULT false, deleted_at timestamp);
CREATE TABLE posts (id int, topic_id int, user_id int, created_at timestamp DEFAULT '2024-03-01 10:00',
  post_type int DEFAULT 1, hidden boolean DEFAULT false, user_deleted boolean DEFAULT false, deleted_at timestamp);
INSERT INTO categories VALUES (1, 'General', false, 7), (2, 'Staff', true, NULL), (3, 'News', false, NULL);
INSERT INTO groups VALUES (3, 'staff');
INSERT INTO category_groups VALUES (2, 3, 1), (3, 0, 3), (3, 3, 1);
INSERT INTO topics (id, category_id, title) SELECT n, 1, 'Topic ' || n FROM generate_series(1, 9) n;
INSERT INTO posts (id, topic_id, user_id) SELECT n, n, 10 + n FROM generate_series(1, 9) n;
UPDATE topics SET category_id = 2 WHERE id = 2;
UPDATE topics SET closed = true WHERE id = 3;
UPDATE topics SET visible = false WHERE id = 4;
UPDATE topics SET archetype = 'private_message', category_id = NULL WHERE id = 5;
UPDATE topics SET deleted_at = now() WHERE id = 6;
UPDATE topics SET category_id = 3 WHERE id = 9;
INSERT INTO posts (id, topic_id, user_id, post_type, hidden) VALUES
  (10, 1, 50, 1, false), (11, 1, 51, 4, false), (12, 1, 52, 1, true), (13, 1, NULL, 1, false), (14, 8, -1, 1, false)
"""
PHPBB = """
CREATE TABLE bb_forums (forum_id int, forum_name varchar(255), forum_password varchar(255), forum_status tinyint);
CREATE TABLE bb_topics (topic_id int, forum_id int, topic_title varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin,
  topic_status tinyint, topic_moved_id int, topic_visibility tinyint);
CREATE TABLE bb_posts (post_id int, topic_id int, poster_id int, post_time int unsigned, post_visibility tinyint);
INSERT INTO bb_forums VALUES (2, 'Chat', '', 0), (3, 'Locked away', 'hash', 0);
INSERT INTO bb_topics VALUES (1, 2, 'Fish &amp; chips 🐟', 0, 0, 1), (2, 2, 'Locked', 1, 0, 1), (3, 2, 'Stub', 2, 1, 1),
  (4, 2, 'Unapproved', 0, 0, 0), (5, 3, 'Behind a password', 0, 0, 1);
INSERT INTO bb_posts VALUES (1, 1, 7, 1709280000, 1), (2, 1, 1, 1709280060, 1), (3, 1, 8, 1709280120, 2),
  (4, 2, 7, 1709280000, 1), (5, 4, 7, 1709280000, 0), (6, 5, 7, 1709280000, 1)
"""
FLARUM = """
CREATE TABLE discussions (id int, title varchar(200), slug varchar(200), hidden_at datetime, is_private tinyint(1),
  is_locked tinyint(1), is_approved tinyint(1));
CREATE TABLE posts (id int, discussion_id int, user_id int, created_at datetime, type varchar(100), hidden_at datetime,
  is_private tinyint(1));
CREATE TABLE tags (id int, name varchar(100), is_restricted tinyint(1), parent_id int, position int);
CREATE TABLE discussion_tag (discussion_id int, tag_id int);
CREATE TABLE group_permission (group_id int, permission varchar(100));
INSERT INTO tags VALUES (1, 'General', 0, NULL, 0), (2, 'Mods', 1, NULL, 1), (3, 'Under mods', 0, 2, 0);
INSERT INTO group_permission VALUES (2, 'viewForum'), (3, 'discussion.reply'), (4, 'tag2.viewForum'),
  (4, 'tag2.discussion.reply');
INSERT INTO discussions SELECT seq, CONCAT('Talk ', seq), 'talk', IF(seq = 3, NOW(), NULL), seq = 4, seq = 5, seq != 6
  FROM seq_1_to_8;
INSERT INTO posts SELECT seq, seq, 10 + seq, '2024-03-01 10:00', 'comment', NULL, 0 FROM seq_1_to_8;
INSERT INTO posts VALUES (9, 1, 50, '2024-03-01 11:00', 'discussionRenamed', NULL, 0);
INSERT INTO discussion_tag VALUES (1, 1), (2, 1), (2, 2), (7, 3)
"""


@contextmanager
def forum_database(kind, script):
    with scratch_database(kind) as address, connect(address) as connection:

        def execute(statements):
            for statement in statements.split(";\n"):
                connection.exec_driver_sql(statement)

        execute(script)
        yield address, execute


def offered(site, *groups):
    site.api.ok("PATCH", "/threads", [])
    return sorted(site.api.offered("nobody", group=groups))


def test_the_discourse_preset_follows_its_source(site):
    with forum_database("postgres", DISCOURSE) as (address, execute):
        command = ("import", address, "--preset", "discourse", "--site-url", "https://forum.example/")
        assert site.json(*command, "--dry-run")["accepted"] == site.json(*command)["accepted"] == 9
        assert (offered(site), offered(site, "staff")) == (["1", "8"], ["1", "2", "8", "9"])
        assert site.api.sidebar("50")["threads"][0]["url"] == "https://forum.example/t/a-slug/8"
        assert "1" in site.api.offered("51")
        assert site.json(*command)["accepted"] == 0

        execute("""UPDATE topics SET category_id = 2 WHERE id = 1;
UPDATE topics SET closed = false WHERE id = 3;
UPDATE topics SET archetype = 'private_message' WHERE id = 8;
UPDATE posts SET topic_id = 3 WHERE id = 10;
DELETE FROM posts WHERE id = 13;
UPDATE category_groups SET group_id = 4 WHERE category_id = 3 AND group_id = 3;
INSERT INTO posts (id, topic_id, user_id) VALUES (15, 3, 60)""")
        site.api.ok("PATCH", "/threads/2", {"state": "hidden"})
        assert site.json(*command)["accepted"] == 1
        assert (offered(site), offered(site, "staff")) == (["3"], ["1", "3"])
        assert (site.api.offered("50", group="staff"), site.api.stats()["posts"]) == (["1"], 7)


def test_phpbb_stays_hidden_until_declared(site):
    with forum_database("mariadb", PHPBB) as (address, _):
        report = site.json("import", address, "--preset", "phpbb")
        assert (report["accepted"], report["undeclared_forums"], offered(site)) == (4, ["2"], [])
        site.run("import", address, "--preset", "phpbb", "--public")
    assert offered(site) == ["1"]
    thread = site.api.sidebar("1")["threads"][0]
    assert (thread["title"], thread["url"]) == ("Fish & chips 🐟", "/viewtopic.php?t=1")


def test_any_restricted_flarum_tag_restricts_its_discussion(sqlite_site):
    with forum_database("mariadb", FLARUM) as (address, _):
        assert sqlite_site.json("import", address, "--preset", "flarum", "--public")["accepted"] == 5
        assert "lacks the tables" in sqlite_site.fails("import", address, "--preset", "phpbb")
    assert (offered(sqlite_site), offered(sqlite_site, "4")) == (["1", "8"], ["1", "2", "7", "8"])


@pytest.mark.parametrize("kind", ["postgres", "mariadb"])
def test_a_query_is_read_only_and_repeatable(sqlite_site, kind):
    script = """CREATE TABLE messages (id int, topic_id int, author text, sent timestamp, locked boolean);
INSERT INTO messages VALUES (1, 1, 'ann', '2024-03-01 10:00', false), (2, 2, '100%%', '2024-03-01 11:00', false),
  (3, NULL, 'bob', '2024-03-01 12:00', false)"""
    site, query = sqlite_site, "SELECT * FROM messages WHERE author NOT LIKE 'x%';"
    with forum_database(kind, script) as (address, execute):
        command = ("import", address, "--map", "created_at=sent", "--public", "--query")
        for harmful in ("DELETE FROM messages", "DELETE FROM messages RETURNING *"):
            assert "database said" in site.fails(*command, harmful)
        report = site.json(*command, query)
        assert (report["accepted"], report["rejected"], offered(site)) == (2, 1, ["1", "2"])
        execute("UPDATE messages SET locked = true WHERE id = 1")
        assert (site.json(*command, query)["duplicates"], offered(site)) == (2, ["2"])
        assert site.json(*command, "SELECT * FROM messages WHERE id > 9")["accepted"] == 0
        site.run(*command, "SELECT messages.*, locked AS deleted FROM messages")
        site.run(*command, query)
        assert site.api.stats()["posts"] == 1
        refused = make_url(address).set(username="nobody", password="hunter2").render_as_string(hide_password=False)
        assert "hunter2" not in site.fails("import", refused, "--query", query)


def test_permissions_that_cannot_be_read_open_nothing(sqlite_site):
    with forum_database("mariadb", FLARUM) as (address, execute):
        command = ("import", address, "--preset", "flarum")
        execute("DROP TABLE discussion_tag")
        assert "Tags restrict" in sqlite_site.fails(*command, "--public")
        execute("DELETE FROM group_permission WHERE group_id = 4")
        assert (sqlite_site.json(*command)["undeclared_forums"], offered(sqlite_site)) == (["default"], [])
        execute("DROP TABLE group_permission")
        assert "may read them" in sqlite_site.fails(*command)
        for mistake, cause in {address.rpartition("/")[0]: "name", f"{address}?charset=no": "option"}.items():
            assert cause in sqlite_site.fails("import", mistake, "--preset", "flarum")


def test_a_preset_erases_deleted_members_but_never_another_sites_posts(site):
    users = ";\nCREATE TABLE bb_users (user_id int, username text);\nINSERT INTO bb_users VALUES (7, 'Real Name')"
    with forum_database("mariadb", PHPBB + users) as (address, execute):
        command = ("import", address, "--preset", "phpbb")
        site.run(*command)
        site.api.add(post("1", "9", 0, post_id="live-one"))
        execute("DELETE FROM bb_users;\nINSERT INTO bb_users VALUES (9, 'New');\nUPDATE bb_posts SET poster_id = 1")
        assert "erased, since the forum has deleted them: 1." in site.run(*command)
        assert (site.api.stats()["users"], site.api.stats()["posts"]) == (1, 5)
    with forum_database("postgres", DISCOURSE.replace("2024", "2020")) as (address, _):
        assert "another site" in site.fails("import", address, "--preset", "discourse")
    assert site.api.stats()["posts"] == 5
