-- One alert when a reading crosses the limit, and none while it stays above.
-- WHEN makes LAG look past failed reads.
WITH pairs AS (
    SELECT sensorId, reading,
        LAG(reading) OVER (PARTITION BY sensorId LIMIT DURATION(hour, 1) WHEN reading IS NOT NULL) AS previous
    FROM input TIMESTAMP BY ts
)
SELECT sensorId, reading, previous
FROM pairs
WHERE reading > @limit AND previous <= @limit
