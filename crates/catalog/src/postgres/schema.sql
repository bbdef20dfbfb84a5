-- The tables as every release can use them. generations.sql and commit.sql complete the schema.
CREATE SCHEMA IF NOT EXISTS apus;

-- One row.
CREATE TABLE apus.catalog (
    -- The feature level.
    format integer NOT NULL,
    id text NOT NULL DEFAULT gen_random_uuid(),
    -- The epoch is this plus the batches of every slot.
    epoch_base bigint NOT NULL DEFAULT 0,
    rollback_kept bigint,
    rollback_reached bigint
);

CREATE TABLE apus.rows (
    key bytea PRIMARY KEY,
    value bytea NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.02);

-- A slot belongs to the one session that holds its advisory lock, so writers never wait for each
-- other's rows here or in apus.counters. The free space in each page lets updates skip the index.
CREATE TABLE apus.slots (
    slot smallint PRIMARY KEY,
    batches bigint NOT NULL
) WITH (fillfactor = 20);

CREATE TABLE apus.counters (
    key bytea,
    slot smallint,
    first bigint NOT NULL,
    second bigint NOT NULL,
    third bigint NOT NULL,
    raised bigint,
    PRIMARY KEY (key, slot)
) WITH (fillfactor = 70);

CREATE VIEW apus.tallies AS
SELECT key, ARRAY[greatest(sum(first), max(raised)), sum(second), sum(third)]::bigint[] AS tally
FROM apus.counters GROUP BY key;
