SELECT node, device, value AS amps INTO 'alerts/{node}/{device}/current' FROM input TIMESTAMP BY time
WHERE name = 'Motor/Amps' AND is_historical = FALSE
ALARM PARTITION BY node, device RAISE WHEN value > @limit

SELECT node, device INTO 'alerts/{node}/offline' FROM input
ALARM PARTITION BY node, device RAISE WHEN online = FALSE
