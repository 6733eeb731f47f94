SELECT unit, supply_c INTO 'alerts/{unit}/supply' FROM input TIMESTAMP BY time
WHERE measurement = 'modbus'
ALARM PARTITION BY unit RAISE WHEN supply_c > @limit
