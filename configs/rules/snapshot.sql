-- Sensors of one type that are over the limit at the same instant. A snapshot window groups
-- readings with equal timestamps.
SELECT devicetype, COUNT(*) AS sensors
INTO summaries
FROM input TIMESTAMP BY ts
WHERE reading > @limit
GROUP BY devicetype, System.Timestamp()
HAVING COUNT(*) > 1
