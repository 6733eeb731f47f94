-- Every 10 seconds, the peak of the last 20, if it was over the limit. Hopping windows overlap.
SELECT sensorId, MAX(reading) AS peak
FROM input TIMESTAMP BY ts
GROUP BY sensorId, HoppingWindow(second, 20, 10)
HAVING MAX(reading) > @limit
