WITH readings AS (
    SELECT device,
        CASE WHEN TempUnit = 'F' THEN ([DS18B20-1].Temperature - 32) / 1.8 ELSE [DS18B20-1].Temperature END AS celsius
    FROM sensors TIMESTAMP BY CASE WHEN Time LIKE '1970%' THEN EventEnqueuedUtcTime ELSE Time END
)
SELECT device, celsius INTO 'alerts/{device}/hot' FROM readings
ALARM PARTITION BY device RAISE WHEN celsius > @limit

SELECT device INTO 'alerts/{device}/offline' FROM wills
ALARM PARTITION BY device RAISE WHEN value = 'Offline'
