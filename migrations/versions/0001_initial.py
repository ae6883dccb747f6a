"""The first schema."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ID = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "api_keys",
        sa.Column("id", ID, nullable=False),
        sa.Column("digest", ID, nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("name", sa.Text()),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("revoked_at", sa.BigInteger()),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("digest"),
    )
    op.create_table(
        "changes",
        sa.Column("number", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("token", sa.BigInteger(), nullable=False),
        sa.Column("touched", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("number"),
    )
    op.create_table(
        "edges",
        sa.Column("model", sa.Integer(), nullable=False),
        sa.Column("source", sa.Integer(), nullable=False),
        sa.Column("target", sa.Integer(), nullable=False),
        sa.Column("weight", sa.Double(), nullable=False),
        sa.Column("forum", sa.Integer(), nullable=False),
    )
    op.create_index("ix_edges_model", "edges", ["model"])
    op.create_table("erased_members", sa.Column("digest", ID, nullable=False), sa.PrimaryKeyConstraint("digest"))
    op.create_table(
        "events",
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("member", sa.Integer(), nullable=False),
        sa.Column("thread", sa.Integer(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("request_id", sa.Text()),
    )
    op.create_index("ix_events_at", "events", ["at"])
    op.create_index("ix_events_member", "events", ["member"])
    op.create_index("ix_events_thread", "events", ["thread"])
    op.create_table(
        "experiments",
        sa.Column("key", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("name", sa.Text()),
        sa.Column("arms", sa.JSON(), nullable=False),
        sa.Column("salt", sa.Text(), nullable=False),
        sa.Column("scale", sa.Double(), nullable=False),
        sa.Column("started_at", sa.BigInteger(), nullable=False),
        sa.Column("stopped_at", sa.BigInteger()),
        sa.Column("adopted", sa.Text()),
        sa.Column("findings", sa.JSON(none_as_null=True)),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "facts",
        sa.Column("name", ID, nullable=False),
        sa.Column("value", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "follower_days",
        sa.Column("member", sa.Integer(), nullable=False),
        sa.Column("day", sa.Integer(), nullable=False),
        sa.Column("followers", sa.BigInteger(), nullable=False),
        sa.Column("posts", sa.BigInteger()),
        sa.Column("ads", sa.BigInteger()),
        sa.PrimaryKeyConstraint("member", "day"),
    )
    op.create_table(
        "forums",
        sa.Column("key", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("id", ID, nullable=False),
        sa.Column("name", sa.Text()),
        sa.Column("public", sa.Boolean()),
        sa.Column("groups", sa.JSON(none_as_null=True)),
        sa.Column("pinned", sa.Boolean()),
        sa.Column("source_readers", sa.JSON(none_as_null=True)),
        sa.PrimaryKeyConstraint("key"),
        sa.UniqueConstraint("id"),
    )
    op.create_table(
        "impressions",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), autoincrement=False, nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("member", sa.Integer(), nullable=False),
        sa.Column("request_id", sa.Text(), nullable=False),
        sa.Column("algorithm", sa.Text(), nullable=False),
        sa.Column("is_fallback", sa.Boolean(), nullable=False),
        sa.Column("model", sa.Integer()),
        sa.Column("threads", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("number"),
    )
    op.create_index("ix_impressions_at", "impressions", ["at"])
    op.create_index("ix_impressions_member", "impressions", ["member"])
    op.create_table(
        "influencers",
        sa.Column("member", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("profile", sa.JSON(), nullable=False),
        sa.Column("audience", sa.Double()),
        sa.Column("audience_day", sa.Integer()),
        sa.Column("counted", sa.Double()),
        sa.Column("counted_day", sa.Integer()),
        sa.Column("estimate", sa.JSON(none_as_null=True)),
        sa.PrimaryKeyConstraint("member"),
    )
    op.create_table(
        "marks",
        sa.Column("member", sa.Integer(), nullable=False),
        sa.Column("thread", sa.Integer(), nullable=False),
        sa.Column("until", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("member", "thread"),
    )
    op.create_table(
        "members",
        sa.Column("key", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("id", ID),
        sa.Column("name", sa.Text()),
        sa.Column("name_pinned", sa.Boolean(), nullable=False),
        sa.Column("bot", sa.Boolean(), nullable=False),
        sa.Column("personalise", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
        sa.UniqueConstraint("id"),
    )
    op.create_table(
        "models",
        sa.Column("version", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("complete", sa.Boolean(), nullable=False),
        sa.Column("reserved_until", sa.BigInteger()),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("threads", sa.Integer(), nullable=False),
        sa.Column("summary", sa.JSON(), nullable=False),
        sa.Column("network", sa.JSON(none_as_null=True)),
        sa.Column("rarity", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("version"),
    )
    op.create_table(
        "notices",
        sa.Column("kind", ID, nullable=False),
        sa.Column("id", ID, nullable=False),
        sa.Column("change", sa.BigInteger(), nullable=False),
        sa.Column("settled_at", sa.BigInteger()),
        sa.PrimaryKeyConstraint("kind", "id"),
    )
    op.create_index("ix_notices_change", "notices", ["change"])
    op.create_index("ix_notices_settled_at", "notices", ["settled_at"])
    op.create_table(
        "post_edits",
        sa.Column("id", ID, nullable=False),
        sa.Column("thread", sa.Integer()),
        sa.Column("member", sa.Integer()),
        sa.Column("deleted", sa.Boolean()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "posts",
        sa.Column("id", ID, nullable=False),
        sa.Column("thread", sa.Integer(), nullable=False),
        sa.Column("member", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("reply_to", sa.Text()),
        sa.Column("deleted", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_posts_created_at", "posts", ["created_at"])
    op.create_index("ix_posts_thread", "posts", ["thread", "created_at"])
    op.create_table(
        "sessions",
        sa.Column("digest", ID, nullable=False),
        sa.Column("key_digest", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_table(
        "site",
        sa.Column("key", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("last_change", sa.BigInteger(), nullable=False),
        sa.Column("last_impression", sa.BigInteger(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("active_model", sa.Integer()),
        sa.Column("model_pinned", sa.Boolean()),
        sa.Column("algorithm", sa.Text()),
        sa.Column("secret", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "snapshots",
        sa.Column("job", ID, nullable=False),
        sa.Column("arrays", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("job"),
    )
    op.create_table(
        "subjects",
        sa.Column("experiment", sa.Integer(), nullable=False),
        sa.Column("member", sa.Integer(), nullable=False),
        sa.Column("arm", sa.Integer(), nullable=False),
        sa.Column("first_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("experiment", "member"),
    )
    op.create_table(
        "threads",
        sa.Column("key", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("id", ID, nullable=False),
        sa.Column("forum", sa.Integer()),
        sa.Column("forum_named", sa.Boolean(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("state_pinned", sa.Boolean(), nullable=False),
        sa.Column("deleted", sa.Boolean(), nullable=False),
        sa.Column("deleted_pinned", sa.Boolean()),
        sa.Column("forum_pinned", sa.Boolean()),
        sa.Column("source_state", sa.Text()),
        sa.Column("source_forum", sa.Integer()),
        sa.Column("title", sa.Text()),
        sa.Column("title_at", sa.BigInteger()),
        sa.Column("url", sa.Text()),
        sa.Column("url_at", sa.BigInteger()),
        sa.Column("tags", sa.Text()),
        sa.Column("tags_at", sa.BigInteger()),
        sa.PrimaryKeyConstraint("key"),
        sa.UniqueConstraint("id"),
    )
    op.create_table(
        "usage",
        sa.Column("day", sa.Integer(), nullable=False),
        sa.Column("experiment", sa.Integer(), nullable=False),
        sa.Column("arm", ID, nullable=False),
        sa.Column("sidebars", sa.BigInteger(), nullable=False),
        sa.Column("fallbacks", sa.BigInteger(), nullable=False),
        sa.Column("clicks", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("day", "experiment", "arm"),
    )
    op.create_table(
        "workers",
        sa.Column("id", ID, nullable=False),
        sa.Column("seen_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    site = sa.table("site", *map(sa.column, ["key", "last_change", "last_impression", "revision", "secret"]))
    op.execute(site.insert().values(key=1, last_change=0, last_impression=0, revision=0, secret=secrets.token_hex(32)))
    op.execute(sa.table("forums", sa.column("key"), sa.column("id")).insert().values(key=1, id="default"))
