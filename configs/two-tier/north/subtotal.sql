-- Every few seconds, the parts that were reported since the last time, by the hour in which they were made.
--
-- The hour is a key, and the window is on arrival time. NATS redelivers behind newer messages, and TIMESTAMP BY
-- would move such a reading up to the newest one's time, which may be in the next hour.
WITH dated AS (
    SELECT parts, DATEADD(hour, DATEDIFF(hour, '2000-01-01', ts), '2000-01-01') AS hour
    FROM readings
)
SELECT hour, SUM(parts) AS parts, COUNT(*) AS readings
INTO subtotals
FROM dated
GROUP BY hour, TumblingWindow(second, @every)
