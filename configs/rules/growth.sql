-- A reading that has risen by more than @max_growth a second since the one before.
WITH rates AS (
    SELECT sensorId, reading,
        (reading - LAG(reading) OVER (PARTITION BY sensorId LIMIT DURATION(minute, 1))) * 1000.0
            / DATEDIFF(millisecond, LAG(System.Timestamp()) OVER (PARTITION BY sensorId LIMIT DURATION(minute, 1)), System.Timestamp())
            AS per_second
    FROM input TIMESTAMP BY ts
)
SELECT sensorId, reading, ROUND(per_second, 1) AS per_second
FROM rates
WHERE per_second > @max_growth
