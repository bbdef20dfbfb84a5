-- Commits a batch of transactions, each of which succeeds or fails alone.
--
-- The batch comes in waves. No transaction of a wave checks or writes a row that an earlier one of
-- that wave writes, so a wave's checks can all run before its writes, in one statement each.
-- Arguments with the same prefix are columns of one table, and an "owner" numbers a transaction.
CREATE OR REPLACE FUNCTION apus.commit(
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
) LANGUAGE plpgsql SET enable_tidscan = on AS $$
DECLARE
    generation_updates CONSTANT integer := 32;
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

    -- The level rises only under the gate, which this batch now holds. A writer says in apus.level which
    -- level it judged the batch by. The first release says nothing, and so can't commit past level 1.
    IF (SELECT format FROM apus.catalog) <> coalesce(nullif(current_setting('apus.level', true), ''), '1')::integer THEN
        RAISE 'the catalog has changed its feature level' USING ERRCODE = 'AP001', HINT = 'upgrade Apus';
    END IF;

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

    -- A batch that changes nothing needs no flush.
    IF (write_owners || step_owners) <@ losers THEN
        SELECT epoch INTO new_epoch FROM apus.progress;
        RETURN;
    END IF;

    -- Rows of slots and counters are found by their latest generation, which generations.sql explains.
    UPDATE apus.slots SET batches = batches + 1, generation = (batches + 1) / generation_updates
    WHERE ctid = (SELECT ctid FROM apus.slots WHERE slot = writer ORDER BY generation DESC LIMIT 1)
    RETURNING batches INTO slot_batches;
    IF NOT FOUND THEN
        INSERT INTO apus.slots (slot, batches) VALUES (writer, 1) RETURNING batches INTO slot_batches;
    END IF;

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
    WITH sums AS MATERIALIZED (
        SELECT counter_keys[s.counter] AS key,
            sum(s.first) AS first, sum(s.second) AS second, sum(s.third) AS third, max(s.raised) AS raised,
            (
                SELECT c.ctid FROM apus.counters c WHERE c.key = counter_keys[s.counter] AND c.slot = writer
                ORDER BY c.generation DESC LIMIT 1
            ) AS place
        FROM unnest(step_owners, step_counters, step_firsts, step_seconds, step_thirds, step_raises)
            WITH ORDINALITY AS s (owner, counter, first, second, third, raised, step)
        WHERE s.owner <> ALL (losers) AND s.step > cleared_at[s.counter]
        GROUP BY s.counter
    ), updated AS (
        UPDATE apus.counters c SET
            first = c.first + s.first,
            second = c.second + s.second,
            third = c.third + s.third,
            raised = greatest(c.raised, s.raised),
            updates = (c.updates + 1) % generation_updates,
            generation = CASE c.updates + 1 WHEN generation_updates THEN slot_batches ELSE c.generation END
        FROM sums s WHERE c.ctid = s.place
    )
    INSERT INTO apus.counters (key, slot, first, second, third, raised, generation)
    SELECT key, writer, first, second, third, raised, slot_batches FROM sums WHERE place IS NULL;

    SELECT epoch INTO new_epoch FROM apus.progress;
END
$$;
