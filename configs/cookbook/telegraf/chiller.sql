SELECT tags.unit, fields.supply_c INTO 'alerts/{unit}/supply' FROM input TIMESTAMP BY timestamp
WHERE name = 'modbus'
ALARM PARTITION BY tags.unit RAISE WHEN fields.supply_c > @limit
