WITH pumps AS (
    SELECT pump,
        LAST(running) OVER (PARTITION BY pump LIMIT DURATION(day, 7) WHEN running IS NOT NULL) AS running,
        LAST(flow) OVER (PARTITION BY pump LIMIT DURATION(day, 7) WHEN flow IS NOT NULL) AS flow
    FROM input TIMESTAMP BY ts
)
SELECT pump, running, flow INTO 'alerts/{pump}/dry' FROM pumps
ALARM PARTITION BY pump RAISE WHEN running = TRUE AND flow < 1 FOR DURATION(second, 30)
