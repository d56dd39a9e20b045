"""The whole schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "assets",
        sa.Column("id", Id, nullable=False),
        sa.Column("key", Key, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("ref", Key, nullable=True),
        sa.Column("gone", sa.Boolean(), nullable=False),
        sa.Column("summary", sa.Text(), nullable=False, comment="What a report needs of the document"),
        sa.Column("hints", sa.Text(), nullable=True),
        sa.Column("document", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_assets")),
        sa.UniqueConstraint("key", name=op.f("uq_assets_key")),
        sa.UniqueConstraint("source", "ref", name=op.f("uq_assets_source_ref")),
    )
    op.create_table(
        "campaigns",
        sa.Column("id", Id, nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_campaigns")),
    )
    op.create_table(
        "desks",
        sa.Column("user_id", Key, nullable=False),
        sa.Column("seen_at", sa.Double(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("user_id", name=op.f("pk_desks")),
    )
    op.create_index(op.f("ix_desks_seen_at"), "desks", ["seen_at"], unique=False)
    op.create_table(
        "groups",
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("origin", name=op.f("pk_groups")),
    )
    op.create_table(
        "labels",
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("field", sa.Text(), nullable=False),
        sa.Column("key", Key, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("exclusive", sa.Text(), nullable=False),
        sa.Column("barred", sa.Text(), nullable=False),
        sa.Column("implies", sa.Text(), nullable=False, comment="One tag a line"),
        sa.PrimaryKeyConstraint("source", "field", "key", name=op.f("pk_labels")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "memos",
        sa.Column("key", Key, nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=True),
        sa.Column("value", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_memos")),
    )
    op.create_index(op.f("ix_memos_expires_at"), "memos", ["expires_at"], unique=False)
    op.create_table(
        "messages",
        sa.Column("key", Key, nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("ts", sa.Text(), nullable=False),
        sa.Column("thread", sa.Text(), nullable=False),
        sa.Column("place", sa.Text(), nullable=False),
        sa.Column("task_id", Id, nullable=True),
        sa.Column("asset_id", Id, nullable=True),
        sa.Column("shows", Id, nullable=True),
        sa.Column("drawn", sa.Text(), nullable=False),
        sa.Column("posted_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_messages")),
    )
    op.create_index(op.f("ix_messages_channel_thread"), "messages", ["channel", "thread"], unique=False)
    op.create_index(op.f("ix_messages_channel_ts"), "messages", ["channel", "ts"], unique=False)
    op.create_index(op.f("ix_messages_place_posted_at"), "messages", ["place", "posted_at"], unique=False)
    op.create_table(
        "outbox",
        sa.Column("id", Id, nullable=False),
        sa.Column("topic", sa.Text(), nullable=False),
        sa.Column("key", Key, nullable=False),
        sa.Column("lane", sa.Text(), nullable=False),
        sa.Column("priority", sa.Integer(), nullable=False),
        sa.Column("payload", sa.Text(), nullable=False),
        sa.Column(
            "revision", sa.Integer(), nullable=False, comment="Grows each time the job is queued again"
        ),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("queued_at", sa.Double(), nullable=False),
        sa.Column(
            "due_at",
            sa.Double(),
            nullable=True,
            comment="While it is held, the end of the lease. Null once it is parked",
        ),
        sa.Column("holder", sa.Text(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_outbox")),
        sa.UniqueConstraint("topic", "key", name=op.f("uq_outbox_topic_key")),
    )
    op.create_index(op.f("ix_outbox_priority_due_at"), "outbox", ["priority", "due_at"], unique=False)
    op.create_table(
        "people",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_people")),
    )
    op.create_table(
        "roster",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("stamp", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_roster")),
    )
    op.create_table(
        "search_blocks",
        sa.Column("id", Id, autoincrement=False, nullable=False),
        sa.Column("stamp", sa.BigInteger(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_search_blocks")),
    )
    op.create_table(
        "tokens",
        sa.Column("name", Key, nullable=False),
        sa.Column("digest", Key, nullable=True),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_tokens")),
        sa.UniqueConstraint("digest", name=op.f("uq_tokens_digest")),
    )
    op.create_table(
        "lineage",
        sa.Column("upstream", Key, nullable=False),
        sa.Column("asset_id", Id, nullable=False),
        sa.ForeignKeyConstraint(["asset_id"], ["assets.id"], name=op.f("fk_lineage_asset_id")),
        sa.PrimaryKeyConstraint("upstream", "asset_id", name=op.f("pk_lineage")),
        sqlite_with_rowid=False,
    )
    op.create_index(op.f("ix_lineage_asset_id"), "lineage", ["asset_id"], unique=False)
    op.create_table(
        "listings",
        sa.Column("asset_id", Id, nullable=False),
        sa.Column("origin", Key, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("width", sa.Integer(), nullable=False),
        sa.Column("document", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["asset_id"], ["assets.id"], name=op.f("fk_listings_asset_id")),
        sa.PrimaryKeyConstraint("asset_id", "origin", name=op.f("pk_listings")),
    )
    op.create_index(op.f("ix_listings_origin"), "listings", ["origin"], unique=False)
    op.create_table(
        "mentions",
        sa.Column("field", sa.Text(), nullable=False),
        sa.Column("key", Key, nullable=False),
        sa.Column("asset_id", Id, nullable=False),
        sa.ForeignKeyConstraint(["asset_id"], ["assets.id"], name=op.f("fk_mentions_asset_id")),
        sa.PrimaryKeyConstraint("field", "key", "asset_id", name=op.f("pk_mentions")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "tasks",
        sa.Column("id", Id, nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("asset_id", Id, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("live_key", Key, nullable=True, comment="The fingerprint, until the task is closed"),
        sa.Column("proposer", sa.Text(), nullable=True),
        sa.Column(
            "fills",
            sa.Text(),
            nullable=True,
            comment="Of a live change request: the needs that it answers, as JSON",
        ),
        sa.Column(
            "suggestion", sa.Text(), nullable=True, comment="Of a change that no person asked for: its kind"
        ),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("updated_at", sa.Double(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["asset_id"], ["assets.id"], name=op.f("fk_tasks_asset_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_tasks")),
    )
    op.create_index(
        "ix_tasks_applying",
        "tasks",
        ["id"],
        unique=False,
        sqlite_where=sa.text("status = 'applying'"),
        postgresql_where=sa.text("status = 'applying'"),
    )
    op.create_index(
        "ix_tasks_live",
        "tasks",
        ["id"],
        unique=False,
        sqlite_where=sa.text("live_key IS NOT NULL"),
        postgresql_where=sa.text("live_key IS NOT NULL"),
    )
    op.create_index(
        op.f("ix_tasks_proposer_id"),
        "tasks",
        ["proposer", "id"],
        unique=False,
        sqlite_where=sa.text("proposer IS NOT NULL"),
        postgresql_where=sa.text("proposer IS NOT NULL"),
    )
    # Of two indexes that fit a query equally well, SQLite takes the one that was made later.
    op.create_index(
        "ix_tasks_proposed_live",
        "tasks",
        ["proposer", "id"],
        unique=False,
        sqlite_where=sa.text("proposer IS NOT NULL AND live_key IS NOT NULL"),
        postgresql_where=sa.text("proposer IS NOT NULL AND live_key IS NOT NULL"),
    )
    op.create_index(
        "uq_tasks_live",
        "tasks",
        ["asset_id", "live_key"],
        unique=True,
        sqlite_where=sa.text("live_key IS NOT NULL"),
        postgresql_where=sa.text("live_key IS NOT NULL"),
    )
    op.create_table(
        "checks",
        sa.Column("asset_id", Id, nullable=False),
        sa.Column("test", Key, nullable=False),
        sa.Column("task_id", Id, nullable=True),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["asset_id"], ["assets.id"], name=op.f("fk_checks_asset_id")),
        sa.ForeignKeyConstraint(["task_id"], ["tasks.id"], name=op.f("fk_checks_task_id")),
        sa.PrimaryKeyConstraint("asset_id", "test", name=op.f("pk_checks")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "decisions",
        sa.Column("task_id", Id, autoincrement=False, nullable=False),
        sa.Column("asset_id", Id, nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["task_id"], ["tasks.id"], name=op.f("fk_decisions_task_id")),
        sa.PrimaryKeyConstraint("task_id", name=op.f("pk_decisions")),
    )
    op.create_index(
        op.f("ix_decisions_seconds_at_asset_id"), "decisions", ["seconds", "at", "asset_id"], unique=False
    )
    op.create_table(
        "events",
        sa.Column("id", Id, nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("what", sa.Text(), nullable=False),
        sa.Column("asset_id", Id, nullable=False),
        sa.Column("task_id", Id, nullable=True),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("authority", sa.Text(), nullable=False),
        sa.Column("change", sa.Text(), nullable=True),
        sa.Column("note", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["asset_id"], ["assets.id"], name=op.f("fk_events_asset_id")),
        sa.ForeignKeyConstraint(["task_id"], ["tasks.id"], name=op.f("fk_events_task_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_events")),
    )
    op.create_index(op.f("ix_events_asset_id_id"), "events", ["asset_id", "id"], unique=False)
    op.create_index(
        "ix_events_joined",
        "events",
        ["actor", "task_id"],
        unique=False,
        sqlite_where=sa.text("what = 'joined'"),
        postgresql_where=sa.text("what = 'joined'"),
    )
    op.create_index(op.f("ix_events_task_id"), "events", ["task_id"], unique=False)
    op.create_table(
        "holds",
        sa.Column("asset_id", Id, nullable=False),
        sa.Column(
            "campaign_id", Id, nullable=False, comment="0 is the search for successors to owners who left"
        ),
        sa.Column("task_id", Id, nullable=False),
        sa.Column("team", sa.Text(), nullable=False),
        sa.Column(
            "status",
            sa.Text(),
            nullable=False,
            comment="Its task's, so that an index alone gives the progress",
        ),
        sa.Column("joined_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["asset_id"], ["assets.id"], name=op.f("fk_holds_asset_id")),
        sa.ForeignKeyConstraint(["task_id"], ["tasks.id"], name=op.f("fk_holds_task_id")),
        sa.PrimaryKeyConstraint("asset_id", "campaign_id", name=op.f("pk_holds")),
        sqlite_with_rowid=False,
    )
    op.create_index(
        op.f("ix_holds_campaign_id_team_status"), "holds", ["campaign_id", "team", "status"], unique=False
    )
    op.create_table(
        "inbox",
        sa.Column("person", Key, nullable=False),
        sa.Column("kind", Key, nullable=False),
        sa.Column("task_id", Id, nullable=False),
        sa.Column("asset_id", Id, nullable=True),
        sa.Column("need", sa.Text(), nullable=True),
        sa.Column("asset_schema", sa.Text(), nullable=True),
        sa.Column("campaign_id", Id, nullable=True),
        sa.Column("campaign_only", sa.Boolean(), nullable=True),
        sa.Column("snoozed_until", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["task_id"], ["tasks.id"], name=op.f("fk_inbox_task_id")),
        sa.PrimaryKeyConstraint("person", "kind", "task_id", name=op.f("pk_inbox")),
        sqlite_with_rowid=False,
    )
    op.create_index(op.f("ix_inbox_task_id"), "inbox", ["task_id"], unique=False)
    op.create_table(
        "links",
        sa.Column("id", Id, nullable=False),
        sa.Column("asset_id", Id, nullable=False),
        sa.Column("task_id", Id, nullable=True),
        sa.Column("tracker", Key, nullable=False),
        sa.Column("identity", Key, nullable=False, comment="The item's id, or its key until that is known"),
        sa.Column("ended_at", sa.Double(), nullable=True),
        sa.Column("body", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["asset_id"], ["assets.id"], name=op.f("fk_links_asset_id")),
        sa.ForeignKeyConstraint(["task_id"], ["tasks.id"], name=op.f("fk_links_task_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_links")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_links_asset_id_id"), "links", ["asset_id", "id"], unique=False)
    op.create_index(op.f("ix_links_task_id"), "links", ["task_id"], unique=False)
    op.create_index(op.f("ix_links_tracker_identity"), "links", ["tracker", "identity"], unique=False)
