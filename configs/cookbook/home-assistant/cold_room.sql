SELECT entity, value AS celsius INTO 'alerts/{entity}/warm' FROM input
WHERE entity LIKE 'cold%'
ALARM PARTITION BY entity RAISE WHEN value > @limit

SELECT entity INTO 'alerts/{entity}/unavailable' FROM input
WHERE entity LIKE 'cold%'
ALARM PARTITION BY entity RAISE WHEN value IS NULL FOR DURATION(minute, 15)
