-- One summary of each spell over the limit, once the sensor has been below it for 5 seconds.
SELECT sensorId, COUNT(*) AS readings, MAX(reading) AS peak
FROM input TIMESTAMP BY ts
WHERE reading > @limit
GROUP BY sensorId, SessionWindow(second, 5, 60) OVER (PARTITION BY sensorId)
