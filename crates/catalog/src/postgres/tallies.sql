-- The three fields of each counter in $1, as apus.tallies has them, with one short scan for each slot.
SELECT ARRAY(
    SELECT unnest((
        WITH RECURSIVE found AS (
            (
                SELECT slot, first, second, third, raised FROM apus.counters WHERE key = wanted
                ORDER BY slot DESC, generation DESC LIMIT 1
            )
            UNION ALL
            SELECT next.* FROM found, LATERAL (
                SELECT slot, first, second, third, raised FROM apus.counters WHERE key = wanted AND slot < found.slot
                ORDER BY slot DESC, generation DESC LIMIT 1
            ) next
        )
        SELECT ARRAY[
            coalesce(greatest(sum(first), max(raised)), 0), coalesce(sum(second), 0), coalesce(sum(third), 0)
        ]::bigint[]
        FROM found
    ))
    FROM unnest($1::bytea[]) WITH ORDINALITY AS k (wanted, place) ORDER BY place
)
