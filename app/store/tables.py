"""The schema. `id` is the site's own text, and `key` is our dense number for it, from 1.

Foreign keys are left out, since they halve the rate of an import; every writer holds the one
write lock, and rows that are referred to are never deleted.
"""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text

metadata = MetaData()

ID = Text().with_variant(Text(collation="C"), "postgresql")
"""Ids are opaque, and comparing bytes is much quicker than comparing words."""

DEFAULT_FORUM = "default"
DEFAULT_FORUM_KEY = 1
PINNED = -1
"""In place of a post's time, for what a PATCH has set. It is earlier than any, so no post replaces the value."""

site = Table(
    "site",
    metadata,
    Column("key", Integer, primary_key=True, autoincrement=False),
    Column("last_change", BigInteger, nullable=False),
    Column("last_impression", BigInteger, nullable=False),
    Column("revision", BigInteger, nullable=False),  # The last change that a model could learn from.
    Column("active_model", Integer),
    Column("model_pinned", Boolean),  # So that scheduled relearning leaves it in place.
    Column("algorithm", Text),  # The default, if an admin has chosen one.
    Column("secret", Text, nullable=False),
)

changes = Table(
    "changes",
    metadata,
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    Column("token", BigInteger, nullable=False),  # Random, since a database that is rewound gives a number twice.
    Column("touched", JSON, nullable=False),
)

members = Table(
    "members",
    metadata,
    Column("key", Integer, primary_key=True, autoincrement=False),
    Column("id", ID, unique=True),  # Null once erased.
    Column("name", Text),
    Column("name_pinned", Boolean, nullable=False),
    Column("bot", Boolean, nullable=False),
    Column("personalise", Boolean, nullable=False),
)

erased_members = Table("erased_members", metadata, Column("digest", ID, primary_key=True))

forums = Table(
    "forums",
    metadata,
    Column("key", Integer, primary_key=True, autoincrement=False),
    Column("id", ID, nullable=False, unique=True),
    Column("name", Text),
    Column("public", Boolean),  # Null until declared.
    Column("groups", JSON(none_as_null=True)),
    Column("pinned", Boolean),  # Declared by the owner, and not by a connector.
    Column("source_readers", JSON(none_as_null=True)),  # A connector's last word: [public, groups].
)

threads = Table(
    "threads",
    metadata,
    Column("key", Integer, primary_key=True, autoincrement=False),
    Column("id", ID, nullable=False, unique=True),
    Column("forum", Integer),  # Null for the default forum.
    Column("forum_named", Boolean, nullable=False),  # By a post or a PATCH.
    Column("state", Text, nullable=False),
    Column("state_pinned", Boolean, nullable=False),
    Column("deleted", Boolean, nullable=False),
    Column("deleted_pinned", Boolean),
    Column("forum_pinned", Boolean),
    # A connector's last word, kept apart so that it undoes no PATCH.
    Column("source_state", Text),
    Column("source_forum", Integer),
    # Each `_at` is the time of the post that gave the value. An earlier post's replaces it.
    Column("title", Text),
    Column("title_at", BigInteger),
    Column("url", Text),
    Column("url_at", BigInteger),
    Column("tags", Text),  # A JSON list.
    Column("tags_at", BigInteger),
)

posts = Table(
    "posts",
    metadata,
    Column("id", ID, primary_key=True),
    Column("thread", Integer, nullable=False),
    # 0 for a guest. Not indexed: each batch of an import would rewrite the whole index, to spare erasures a scan.
    Column("member", Integer, nullable=False),
    Column("created_at", BigInteger, nullable=False, index=True),
    Column("reply_to", Text),
    Column("deleted", Boolean, nullable=False),
    Index("ix_posts_thread", "thread", "created_at"),
)

post_edits = Table(
    "post_edits",
    metadata,
    Column("id", ID, primary_key=True),
    Column("thread", Integer),
    Column("member", Integer),
    Column("deleted", Boolean),
)

models = Table(
    "models",
    metadata,
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("created_at", BigInteger, nullable=False),
    Column("complete", Boolean, nullable=False),
    Column("reserved_until", BigInteger),  # For a job that is yet to read it.
    Column("revision", BigInteger, nullable=False),
    Column("threads", Integer, nullable=False),  # How many the site had.
    Column("summary", JSON, nullable=False),
    Column("network", JSON(none_as_null=True)),
    Column("rarity", LargeBinary),
)

edges = Table(
    "edges",
    metadata,
    Column("model", Integer, nullable=False, index=True),
    Column("source", Integer, nullable=False),  # 0 for the virtual user.
    Column("target", Integer, nullable=False),
    Column("weight", Double, nullable=False),
    Column("forum", Integer, nullable=False),  # 0 for every forum.
)

marks = Table(
    "marks",
    metadata,
    Column("member", Integer, primary_key=True),
    Column("thread", Integer, primary_key=True),
    Column("until", BigInteger, nullable=False),  # Only a later post brings the thread back.
)

events = Table(
    "events",
    metadata,
    Column("at", BigInteger, nullable=False, index=True),
    Column("member", Integer, nullable=False, index=True),
    Column("thread", Integer, nullable=False, index=True),
    Column("type", Text, nullable=False),
    Column("request_id", Text),
)

impressions = Table(
    "impressions",
    metadata,
    Column("number", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False),
    Column("at", BigInteger, nullable=False, index=True),
    Column("member", Integer, nullable=False, index=True),
    Column("request_id", Text, nullable=False),
    Column("algorithm", Text, nullable=False),
    Column("is_fallback", Boolean, nullable=False),
    Column("model", Integer),
    Column("threads", Text, nullable=False),  # A JSON list of keys.
)

usage = Table(
    "usage",
    metadata,
    Column("day", Integer, primary_key=True),  # Since 1970.
    Column("experiment", Integer, primary_key=True),  # 0 for none.
    Column("arm", ID, primary_key=True),
    Column("sidebars", BigInteger, nullable=False),
    Column("fallbacks", BigInteger, nullable=False),
    Column("clicks", BigInteger, nullable=False),
)

experiments = Table(
    "experiments",
    metadata,
    Column("key", Integer, primary_key=True, autoincrement=False),
    Column("name", Text),
    Column("arms", JSON, nullable=False),
    Column("salt", Text, nullable=False),
    Column("scale", Double, nullable=False),
    Column("started_at", BigInteger, nullable=False),
    Column("stopped_at", BigInteger),
    Column("adopted", Text),
    Column("findings", JSON(none_as_null=True)),  # As they were when it stopped.
)

subjects = Table(
    "subjects",
    metadata,
    Column("experiment", Integer, primary_key=True),
    Column("member", Integer, primary_key=True),
    Column("arm", Integer, nullable=False),  # Its position.
    Column("first_at", BigInteger, nullable=False),
)

notices = Table(
    "notices",
    metadata,
    Column("kind", ID, primary_key=True),
    Column("id", ID, primary_key=True),
    Column("change", BigInteger, nullable=False, index=True),
    Column("settled_at", BigInteger, index=True),
)

facts = Table("facts", metadata, Column("name", ID, primary_key=True), Column("value", JSON, nullable=False))

sessions = Table(
    "sessions",
    metadata,
    Column("digest", ID, primary_key=True),
    Column("key_digest", Text, nullable=False),
    Column("expires_at", BigInteger, nullable=False),
)

influencers = Table(
    "influencers",
    metadata,
    Column("member", Integer, primary_key=True, autoincrement=False),
    Column("profile", JSON, nullable=False),
    # The site's own figure and the history's last, of which the newer holds.
    Column("audience", Double),
    Column("audience_day", Integer),
    Column("counted", Double),
    Column("counted_day", Integer),
    Column("estimate", JSON(none_as_null=True)),
)

follower_days = Table(
    "follower_days",
    metadata,
    Column("member", Integer, primary_key=True),
    Column("day", Integer, primary_key=True),  # Since 1970.
    Column("followers", BigInteger, nullable=False),
    Column("posts", BigInteger),
    Column("ads", BigInteger),
)

snapshots = Table(
    "snapshots", metadata, Column("job", ID, primary_key=True), Column("arrays", LargeBinary, nullable=False)
)

workers = Table("workers", metadata, Column("id", ID, primary_key=True), Column("seen_at", BigInteger, nullable=False))

api_keys = Table(
    "api_keys",
    metadata,
    Column("id", ID, primary_key=True),
    Column("digest", ID, nullable=False, unique=True),
    Column("role", Text, nullable=False),
    Column("name", Text),
    Column("created_at", BigInteger, nullable=False),
    Column("revoked_at", BigInteger),
)
