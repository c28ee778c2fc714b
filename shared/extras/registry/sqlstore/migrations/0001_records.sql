-- A released migration is never changed: add another. Each must suit both SQLite and PostgreSQL.

-- +goose Up
CREATE TABLE warren_registry (
    id       TEXT    NOT NULL,
    queue    TEXT    NOT NULL,
    type     TEXT    NOT NULL,
    state    TEXT    NOT NULL,
    error    TEXT    NOT NULL,
    attempts INTEGER NOT NULL,
    sent     BIGINT  NOT NULL, -- times are microseconds since 1970, and 0 when unknown
    received BIGINT  NOT NULL,
    finished BIGINT  NOT NULL,
    body     BYTEA,
    PRIMARY KEY (id, queue)
);
CREATE INDEX warren_registry_finished ON warren_registry (finished);
