-- Each sensor's average over 15 seconds. Tumbling windows follow each other with no gap or overlap.
SELECT sensorId, ROUND(AVG(reading), 1) AS average, COUNT(reading) AS readings
FROM input TIMESTAMP BY ts
GROUP BY sensorId, TumblingWindow(second, 15)
