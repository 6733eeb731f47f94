-- Three readings over the limit within any 10 seconds. A sliding window is looked at whenever a
-- reading enters or leaves it.
SELECT sensorId, COUNT(*) AS readings
FROM input TIMESTAMP BY ts
WHERE reading > @limit
GROUP BY sensorId, SlidingWindow(second, 10)
HAVING COUNT(*) = 3
