SELECT name, value, unit INTO 'alerts/{name}' FROM input TIMESTAMP BY time
WHERE name LIKE '%:level'
ALARM PARTITION BY name RAISE WHEN value > @limit
