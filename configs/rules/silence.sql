-- An alarm for a sensor that has sent no good reading for 10 seconds. Time during which weir or its
-- broker was down does not count.
SELECT sensorId, reading
INTO alarms
FROM input
WHERE reading IS NOT NULL
ALARM PARTITION BY sensorId
    RAISE WHEN SILENT FOR DURATION(second, 10)
