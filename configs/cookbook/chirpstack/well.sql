WITH wells AS (
    SELECT devEui, deviceInfo.deviceName AS well, COALESCE(object.pressure, DECODE_BASE64(data, 'uint16') / 100.0) AS bar
    FROM input TIMESTAMP BY time
    WHERE fPort = 1
)
SELECT well, bar INTO 'alerts/{well}/pressure' FROM wells
ALARM PARTITION BY devEui RAISE WHEN bar < @limit FOR 2 EVENTS
