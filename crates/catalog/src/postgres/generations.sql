-- Every batch updates its slot's row and a few counters. While a long transaction such as pg_dump's is
-- open, PostgreSQL keeps each old version of those rows, and a lookup by key would visit them all.
--
-- So their primary keys end in a generation, which rises every few updates. A slot, and a counter
-- within a slot, still has one row. A backward scan meets it among the versions of its last generation,
-- and stops there. Between rises no indexed column changes, so updates still skip the index.
ALTER TABLE apus.slots ADD IF NOT EXISTS generation bigint NOT NULL DEFAULT 0;
ALTER TABLE apus.counters
    ADD IF NOT EXISTS generation bigint NOT NULL DEFAULT 0,
    ADD IF NOT EXISTS updates smallint NOT NULL DEFAULT 0;

-- The rows of apus.slots, with one short scan for each.
CREATE OR REPLACE VIEW apus.current_slots AS
WITH RECURSIVE found AS (
    (SELECT slot, batches FROM apus.slots ORDER BY slot DESC, generation DESC LIMIT 1)
    UNION ALL
    SELECT next.* FROM found, LATERAL (
        SELECT slot, batches FROM apus.slots WHERE slot < found.slot ORDER BY slot DESC, generation DESC LIMIT 1
    ) next
)
SELECT slot, batches FROM found;

CREATE OR REPLACE VIEW apus.progress AS
SELECT epoch_base + (SELECT coalesce(sum(batches), 0) FROM apus.current_slots)::bigint AS epoch FROM apus.catalog;
