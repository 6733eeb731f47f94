WITH tags AS (
    SELECT publisher, name,
        CASE WHEN COALESCE(StatusCode.Code, TRY_CAST(StatusCode AS bigint), 0) < 1073741824 THEN Value END AS reading
    FROM input TIMESTAMP BY COALESCE(SourceTimestamp, Timestamp) OVER publisher, name
)
SELECT name, reading INTO 'alerts/{name}/hot' FROM tags
WHERE name = 'KilnTemp'
ALARM PARTITION BY publisher, name RAISE WHEN reading > @limit
