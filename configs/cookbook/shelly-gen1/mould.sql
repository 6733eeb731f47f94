WITH rooms AS (
    SELECT device,
        LAST(value) OVER (PARTITION BY device LIMIT DURATION(hour, 12) WHEN quantity = 'temperature') AS temperature,
        LAST(value) OVER (PARTITION BY device LIMIT DURATION(hour, 12) WHEN quantity = 'humidity') AS humidity
    FROM input
)
SELECT device, temperature, humidity INTO 'alerts/{device}/mould' FROM rooms
ALARM PARTITION BY device RAISE WHEN temperature < 16 AND humidity > 75
