CREATE SCHEMA IF NOT EXISTS apus;

-- One row.
CREATE TABLE apus.catalog (
    format integer NOT NULL,
    id text NOT NULL DEFAULT gen_random_uuid(),
    -- The epoch is this plus the batches of every slot.
    epoch_base bigint NOT NULL DEFAULT 0,
    rollback_kept bigint,
    rollback_reached bigint
);
INSERT INTO apus.catalog (format) VALUES (1);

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

CREATE VIEW apus.progress AS
SELECT epoch_base + (SELECT coalesce(sum(batches), 0) FROM apus.slots)::bigint AS epoch FROM apus.catalog;

-- Commits a batch of transactions, each of which succeeds or fails alone.
--
-- The batch comes in waves. No transaction of a wave checks or writes a row that an earlier one of
-- that wave writes, so a wave's checks can all run before its writes, in one statement each.
-- Arguments with the same prefix are columns of one table, and an "owner" numbers a transaction.
CREATE FUNCTION apus.commit(
    writer smallint,
    lock_ids bigint[], lock_exclusive boolean[],
    wave_last_checks integer[], wave_last_writes integer[],
    -- Kinds: 0 the row is the operand, 1 starts with it, 2 no row lies from the key to the operand.
    check_kinds smallint[], check_keys bytea[], check_operands bytea[],
    -- Transactions of a wave share the checks that they have in common.
    use_checks integer[], use_owners integer[],
    -- A null value deletes.
    write_owners integer[], write_keys bytea[], write_values bytea[],
    counter_keys bytea[],
    -- A null first amount clears.
    step_owners integer[], step_counters integer[],
    step_firsts bigint[], step_seconds bigint[], step_thirds bigint[], step_raises bigint[],
    OUT losers integer[], OUT slot_batches bigint, OUT new_epoch bigint
) LANGUAGE plpgsql AS $$
DECLARE
    first_check integer := 1;
    first_write integer := 1;
    last_check integer;
    last_write integer;
    failed integer[];
    cleared_at bigint[];
BEGIN
    -- The locks come sorted, so batches can't deadlock. Each later statement takes a new snapshot,
    -- and so sees what the last holders committed.
    PERFORM count(CASE WHEN exclusive THEN pg_advisory_xact_lock(id) ELSE pg_advisory_xact_lock_shared(id) END)
    FROM unnest(lock_ids, lock_exclusive) AS l (id, exclusive);

    losers := '{}';
    FOR wave IN 1 .. cardinality(wave_last_checks) LOOP
        last_check := wave_last_checks[wave];
        last_write := wave_last_writes[wave];

        failed := ARRAY(
            SELECT first_check - 1 + c.number
            FROM unnest(
                check_kinds[first_check:last_check],
                check_keys[first_check:last_check],
                check_operands[first_check:last_check]
            ) WITH ORDINALITY AS c (kind, key, operand, number)
            WHERE CASE c.kind
                WHEN 0 THEN (SELECT r.value FROM apus.rows r WHERE r.key = c.key)
                WHEN 1 THEN (SELECT substr(r.value, 1, length(c.operand)) FROM apus.rows r WHERE r.key = c.key)
                ELSE coalesce(
                    (SELECT r.key FROM apus.rows r WHERE r.key >= c.key AND r.key < c.operand LIMIT 1), c.operand
                )
            END IS DISTINCT FROM c.operand
        );
        IF failed <> '{}' THEN
            losers := losers || ARRAY(
                SELECT DISTINCT u.owner FROM unnest(use_checks, use_owners) AS u (number, owner)
                WHERE u.number = ANY (failed)
            );
        END IF;

        WITH w AS (
            SELECT key, value
            FROM unnest(
                write_owners[first_write:last_write],
                write_keys[first_write:last_write],
                write_values[first_write:last_write]
            ) AS w (owner, key, value)
            WHERE owner <> ALL (losers)
        ), deleted AS (
            DELETE FROM apus.rows WHERE key = ANY (ARRAY(SELECT key FROM w WHERE value IS NULL))
        )
        INSERT INTO apus.rows SELECT key, value FROM w WHERE value IS NOT NULL
        ON CONFLICT (key) DO UPDATE SET value = excluded.value;

        first_check := last_check + 1;
        first_write := last_write + 1;
    END LOOP;

    -- Nothing checks a counter, so the whole batch's steps are summed: those after its last clearing.
    cleared_at := array_fill(0, ARRAY[cardinality(counter_keys)]);
    IF array_position(step_firsts, NULL) IS NOT NULL THEN
        FOR step IN 1 .. cardinality(step_owners) LOOP
            IF step_firsts[step] IS NULL AND step_owners[step] <> ALL (losers) THEN
                cleared_at[step_counters[step]] := step;
            END IF;
        END LOOP;
        DELETE FROM apus.counters
        WHERE key = ANY (ARRAY(SELECT k FROM unnest(counter_keys, cleared_at) AS c (k, step) WHERE step > 0));
    END IF;
    INSERT INTO apus.counters AS c
    SELECT counter_keys[s.counter], writer, sum(s.first), sum(s.second), sum(s.third), max(s.raised)
    FROM unnest(step_owners, step_counters, step_firsts, step_seconds, step_thirds, step_raises)
        WITH ORDINALITY AS s (owner, counter, first, second, third, raised, step)
    WHERE s.owner <> ALL (losers) AND s.step > cleared_at[s.counter]
    GROUP BY s.counter
    ON CONFLICT (key, slot) DO UPDATE SET
        first = c.first + excluded.first,
        second = c.second + excluded.second,
        third = c.third + excluded.third,
        raised = greatest(c.raised, excluded.raised);

    -- A batch that changes nothing needs no flush.
    IF NOT (write_owners || step_owners) <@ losers THEN
        INSERT INTO apus.slots AS s VALUES (writer, 1)
        ON CONFLICT (slot) DO UPDATE SET batches = s.batches + 1
        RETURNING s.batches INTO slot_batches;
    END IF;
    SELECT epoch INTO new_epoch FROM apus.progress;
END
$$;
