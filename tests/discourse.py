"""A stand-in for a Discourse site: its API with the quirks of different releases, and its webhooks."""

import hmac
import json
import re
import threading
from base64 import b64decode, b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, parse_qsl, urlencode, urlsplit

from tests.sites import at

API_KEY = "an-admin-key"
SECRET = "a secret that both sides have been given"
BODY, PRIVATE_TITLE = "the-body-of-a-post", "the-title-of-a-message"


@contextmanager
def serving(answer):
    """The address of a server whose `answer(path, query, headers)` gives a status, a body and headers."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self):
            parts = urlsplit(self.path)
            status, body, headers = answer(parts.path, parse_qs(parts.query), self.headers)
            data = (body if isinstance(body, str) else json.dumps(body)).encode()
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(data)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, *arguments):
            pass

        def handle(self):
            try:
                super().handle()
            except ConnectionError:
                self.close_connection = True

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def sign(message, secret=SECRET):
    return hmac.new(secret.encode(), message, "sha256").hexdigest()


def deliver(client, kind, event, body, secret=SECRET):
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    headers = {
        "Authorization": "",
        "X-Discourse-Event-Type": kind,
        "X-Discourse-Event": event,
        "X-Discourse-Event-Signature": f"sha256={sign(content, secret)}",
    }
    return client.post("/webhooks/discourse", content=content, headers=headers)


class Discourse:
    def __init__(self, *, inclusive=False, fills_pages=True, refuses_every=0):
        self.inclusive, self.fills_pages, self.refuses_every = inclusive, fills_pages, refuses_every
        self.categories, self.topics, self.posts = {}, {}, {}
        self.gone_members, self.events, self.requests = set(), [], []
        self.visitor = None
        """The id and groups of whoever the browser is signed in as."""
        self.is_down = lambda path: False
        self.pages = {}
        self._next_post = 1

    # Changes, each of which queues the webhook that Discourse sends, if it sends one.

    def set_category(self, id_, groups=None, permission=1):
        granted = [{"group_name": group, "permission_type": permission} for group in groups or ["everyone"]]
        event = "category_updated" if id_ in self.categories else "category_created"
        self.categories[id_] = {"id": id_, "name": f"Category {id_}", "read_restricted": bool(groups)}
        self.categories[id_]["group_permissions"] = granted
        self._queue("category", event, self.categories[id_])

    def start_topic(self, category, user, **fields):
        id_ = len(self.topics) + 1
        topic = {"id": id_, "title": f"Topic {id_}", "slug": f"topic-{id_}", "category_id": category}
        state = {"archetype": "regular", "visible": True, "closed": False, "archived": False, "deleted_at": None}
        self.topics[id_] = {**topic, **state, **fields}
        self._queue("topic", "topic_created", self.topics[id_])
        self.reply(id_, user)
        return id_

    def send_message(self, user):
        return self.start_topic(None, user, archetype="private_message", title=PRIVATE_TITLE)

    def reply(self, topic, user, skip=0, **fields):
        id_ = self._next_post + skip
        self._next_post = id_ + 1
        self.topics[topic]["highest_post_number"] = number = self.topics[topic].get("highest_post_number", 0) + 1
        post = {"id": id_, "topic_id": topic, "user_id": user, "post_number": number, "created_at": at(id_ / 10)}
        state = {"post_type": 1, "hidden": False, "deleted_at": None, "raw": BODY, "cooked": BODY}
        self.posts[id_] = {**post, **state, **fields}
        self._queue("post", "post_created", self._post(id_))
        return id_

    def edit_topic(self, id_, event="topic_edited", **fields):
        self.topics[id_].update(fields)
        self._queue("topic", event, {**self.topics[id_], "deleted_at": None})

    def delete_topic(self, id_, deleted=True):
        self.edit_topic(id_, "topic_destroyed" if deleted else "topic_recovered", deleted_at=at(0) if deleted else None)

    def delete_post(self, id_, deleted=True):
        self.posts[id_]["deleted_at"] = at(0) if deleted else None
        self._queue("post", "post_destroyed" if deleted else "post_recovered", {**self._post(id_), "deleted_at": None})

    def move_post(self, id_, topic):
        self.posts[id_]["topic_id"] = topic

    def destroy_member(self, user):
        self.gone_members.add(user)
        for post in self.posts.values():
            if post["user_id"] == user:
                post["user_id"] = None
        self._queue("user", "user_destroyed", {"id": user, "email": "someone@example.org"})

    def take_events(self):
        events, self.events = self.events, []
        return events

    # The truth.

    def may_read(self, id_, groups):
        topic = self.topics[id_]
        if topic["archetype"] != "regular" or topic["deleted_at"]:
            return False
        granted = self.categories[topic["category_id"]]["group_permissions"]
        return groups is None or any(one["group_name"] in ["everyone", *groups] for one in granted)

    def may_join(self, id_, groups):
        topic = self.topics[id_]
        return self.may_read(id_, groups) and topic["visible"] and not (topic["closed"] or topic["archived"])

    def counted_posts(self, topic):
        return [post for post in self._standing(topic) if post["post_type"] == 1 and not post["hidden"]]

    def sidebar(self, user, groups):
        return {
            str(id_)
            for id_ in self.topics
            if self.may_join(id_, groups)
            and (posts := self.counted_posts(id_))
            and user not in [post["user_id"] for post in posts]
        }

    # The API.

    def answer(self, path, query, headers):
        if path in self.pages:
            return 200, self.pages[path], {"Content-Type": "text/javascript" if path.endswith(".js") else "text/html"}
        self.requests.append(path)
        if self.is_down(path):
            return 200, "<html>Down for maintenance</html>", {}
        if self.refuses_every and len(self.requests) % self.refuses_every == 0:
            return 429, "Slow down, too many requests.", {"Retry-After": "0"}
        if headers.get("Api-Key") not in (None, API_KEY):
            return 403, {"errors": ["invalid_access"]}, {}
        if path == "/session/sso_provider":
            return self._identify(query["sso"][0], query["sig"][0])
        groups = None if "Api-Key" in headers else self.visitor[1] if self.visitor else []
        found = self._find(re.sub(r"-?[0-9]+", "N", path), path, query, groups)
        return (404, {"errors": ["not_found"]}, {}) if found is None else (200, found, {})

    def _find(self, route, path, query, groups):
        id_ = int(found[0]) if (found := re.search(r"-?[0-9]+", path)) else None
        readable = {topic for topic in self.topics if self.may_read(topic, groups)}
        categories = [one for one in self.categories.values() if groups is None or not one["read_restricted"]]
        match route:
            case "/site.json":
                return {"categories": [{**one, "group_permissions": None} for one in categories]}
            case "/c/N/show.json":
                return next(({"category": one} for one in categories if one["id"] == id_), None)
            case "/posts.json":
                return {"latest_posts": self._page(int(query.get("before", [0])[0]), readable)}
            case "/latest.json":
                asked = set(map(int, query["topic_ids"][0].split(","))) if "topic_ids" in query else readable
                listed = [self.topics[one] for one in sorted(asked & readable, reverse=True)]
                return {"topic_list": {"topics": [one for one in listed if one["visible"] or groups is None][:30]}}
            case "/t/N.json" if id_ in readable or (groups is None and id_ in self.topics):
                posts = self._standing(id_)
                return {
                    **self.topics[id_],
                    "post_stream": {"posts": posts[:20], "stream": [one["id"] for one in posts]},
                }
            case "/t/N/posts.json":
                return {"post_stream": {"posts": [self.posts[int(one)] for one in query["post_ids[]"]]}}
            case "/posts/N.json" if id_ in self.posts and (groups is None or self.posts[id_]["topic_id"] in readable):
                return self.posts[id_]
            case "/admin/users/N.json" if groups is None and id_ not in self.gone_members:
                return {"id": id_}
        return None

    def _page(self, before, readable):
        top = before - (not self.inclusive) if before else max(self.posts, default=0)
        ids = [id_ for id_ in sorted(self.posts, reverse=True) if id_ <= top and (self.fills_pages or id_ > top - 50)]
        standing = [id_ for id_ in ids if self.posts[id_]["topic_id"] in readable and not self.posts[id_]["deleted_at"]]
        return [{**self._post(id_), "topic_archetype": None} for id_ in standing[:50]]

    def _identify(self, payload, signature):
        if signature != sign(payload.encode()):
            return 422, "Login Error", {}
        asked = dict(parse_qsl(b64decode(payload).decode()))
        who = (
            {"external_id": self.visitor[0], "groups": ",".join(self.visitor[1])}
            if self.visitor
            else {"failed": "true"}
        )
        reply = b64encode(urlencode({"nonce": asked["nonce"], **who}).encode())
        return 302, "", {"Location": f"{asked['return_sso_url']}?{urlencode({'sso': reply, 'sig': sign(reply)})}"}

    def _standing(self, topic):
        return [post for post in self.posts.values() if post["topic_id"] == topic and not post["deleted_at"]]

    def _post(self, id_):
        topic = self.topics[self.posts[id_]["topic_id"]]
        about = {f"topic_{name}": topic[name] for name in ("title", "slug", "archetype")}
        return {**self.posts[id_], **about, "category_id": topic["category_id"]}

    def _queue(self, kind, event, payload):
        self.events.append((kind, event, json.loads(json.dumps({kind: payload}))))


def connect(site, discourse, monkeypatch):
    """Serve the stand-in, and give the site its secrets. Returns its address."""
    monkeypatch.setenv("THREADLIFT_DISCOURSE_API_KEY", API_KEY)
    monkeypatch.setenv("THREADLIFT_DISCOURSE_WEBHOOK_SECRET", SECRET)
    monkeypatch.setenv("THREADLIFT_DISCOURSE_RATE_LIMIT", "1000000")
    return site.enter_context(serving(discourse.answer))
