-- An alarm that does not chatter. It is raised once the reading has been over the limit for 3 seconds,
-- and cleared only when the reading is well below it again.
SELECT sensorId, reading
INTO alarms
FROM input TIMESTAMP BY ts
ALARM PARTITION BY sensorId
    RAISE WHEN reading > @limit FOR DURATION(second, 3)
    CLEAR WHEN reading < @limit - @deadband
