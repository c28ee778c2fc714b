-- +goose Up
-- Nothing here is unique: it is the registry that keeps a message from leaving two rows.
CREATE TABLE tracked_orders (
    message_id TEXT NOT NULL,
    type       TEXT NOT NULL,
    reference  TEXT NOT NULL
);
