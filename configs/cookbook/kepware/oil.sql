WITH tags AS (
    SELECT id, CASE WHEN q = TRUE THEN v END AS bar FROM input TIMESTAMP BY t
    WHERE id LIKE '%.OilPressure'
)
SELECT id, bar INTO 'alerts/{id}' FROM tags
ALARM PARTITION BY id RAISE WHEN bar < @limit
