SELECT device, temperature INTO 'alerts/{device}/warm' FROM climate
WHERE temperature IS NOT NULL
ALARM PARTITION BY device
    RAISE WHEN temperature > @limit
    CLEAR WHEN temperature < @limit - 1

SELECT device INTO 'alerts/{device}/offline' FROM availability
ALARM PARTITION BY device RAISE WHEN value LIKE '%offline%'
