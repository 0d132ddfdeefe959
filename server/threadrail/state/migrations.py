"""The format of state.db. Its version is the number of these that have run; none may ever be changed."""

MIGRATIONS = (
    """
    create table operation (
        key text primary key,
        fingerprint text not null,
        step text not null check (step in ('started', 'created', 'sent', 'admitted', 'rejected')),
        session_id text not null,
        message_id text not null unique,
        attempted_at real not null
    ) strict;

    create table spawn (
        key text primary key,
        fingerprint text not null,
        parent_id text not null,
        origin_message_id text,
        child_id text unique,
        plan text,
        worktree text,
        owes_report integer not null default 1,
        created_at real not null
    ) strict;
    create index spawn_by_parent on spawn (parent_id);

    create table report (
        number integer primary key,
        id text not null unique,
        session_id text not null,
        title text not null,
        status text not null,
        origin text not null,
        abstract text,
        artifacts text not null,
        created_at real not null,
        summary text not null
    ) strict;
    create index report_by_session on report (session_id, number);

    create table delivery (
        report_id text primary key references report (id),
        parent_id text not null,
        wakes integer not null
    ) strict;

    create table unread (session_id text primary key) strict;
    """,
    """
    create table file_change (
        number integer primary key,
        session_id text not null,
        message_id text not null,
        created integer not null,
        checkout text not null,
        path text not null,
        old_path text not null,
        old text not null,
        new text not null,
        additions integer,
        deletions integer,
        basis text not null,
        shared_with text,
        state text not null check (state in ('applied', 'undone', 'kept'))
    ) strict;
    create index file_change_by_session on file_change (session_id);
    create index file_change_by_file on file_change (checkout, path);

    create table observed_message (
        session_id text not null,
        message_id text not null,
        primary key (session_id, message_id)
    ) strict, without rowid;

    create table held_prompt (
        key text primary key,
        fingerprint text not null,
        session_id text not null,
        message_id text not null unique,
        headline text not null,
        problem text,
        prompt text not null
    ) strict;

    create table envelope (report_id text primary key references report (id), fields text not null) strict;

    alter table delivery add column problem text;
    alter table delivery add column refused integer not null default 0;

    alter table spawn add column at_work integer not null default 0;
    update spawn set at_work = owes_report;
    """,
)
