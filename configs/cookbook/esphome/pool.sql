SELECT node, value AS ph INTO 'alerts/{node}/ph' FROM probes
ALARM PARTITION BY node RAISE WHEN value NOT BETWEEN 7.0 AND 7.8

SELECT node INTO 'alerts/{node}/probe' FROM probes
WHERE value IS NOT NULL
ALARM PARTITION BY node RAISE WHEN SILENT FOR DURATION(minute, 10)

SELECT node INTO 'alerts/{node}/offline' FROM nodes
ALARM PARTITION BY node RAISE WHEN value = 'offline'
