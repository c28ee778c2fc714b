-- Every migration runs as it is on SQLite and on PostgreSQL. Times are microseconds since 1970.
-- Ids are bytes, since AMQP allows any and PostgreSQL's text does not.

-- +goose Up
CREATE TABLE scheduler_store (
    one    INTEGER PRIMARY KEY CHECK (one = 1),
    id     TEXT   NOT NULL, -- what the marker on the broker names
    serves TEXT   NOT NULL, -- the scheduler's name and vhost
    seq    BIGINT NOT NULL  -- the last number given to a schedule
);

CREATE TABLE scheduler_schedules (
    id          BYTEA PRIMARY KEY,
    seq         BIGINT  NOT NULL, -- orders those that are due at the same time
    due         BIGINT  NOT NULL,
    run_at      BIGINT,           -- when it can be claimed: its due time, a retry, or the end of a claim
    claim       BIGINT  NOT NULL, -- the latest claim on this occurrence; 0 if there never was one
    failures    BIGINT  NOT NULL,
    recurring   BOOLEAN NOT NULL,
    finished_at BIGINT,           -- when it fired or was cancelled; run_at, envelope and body are then null
    size        BIGINT  NOT NULL,
    envelope    BYTEA,
    body        BYTEA
);
CREATE INDEX scheduler_schedules_pending ON scheduler_schedules (run_at, seq, due) WHERE run_at IS NOT NULL;
CREATE INDEX scheduler_schedules_finished ON scheduler_schedules (finished_at) WHERE finished_at IS NOT NULL;

-- The memory of commands and barriers.
CREATE TABLE scheduler_commands (
    id          BYTEA PRIMARY KEY, -- a hash of the action, the schedule id and the message id
    status      TEXT   NOT NULL,
    finished_at BIGINT NOT NULL
);
CREATE INDEX scheduler_commands_finished ON scheduler_commands (finished_at);
