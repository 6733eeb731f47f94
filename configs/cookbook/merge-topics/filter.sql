WITH readings AS (
    SELECT line, pressure AS inlet_bar, NULL AS outlet_bar FROM inlet
    UNION
    SELECT line, NULL AS inlet_bar, value AS outlet_bar FROM outlet
), latest AS (
    SELECT line,
        LAST(inlet_bar) OVER (PARTITION BY line LIMIT DURATION(minute, 5) WHEN inlet_bar IS NOT NULL)
        - LAST(outlet_bar) OVER (PARTITION BY line LIMIT DURATION(minute, 5) WHEN outlet_bar IS NOT NULL) AS loss
    FROM readings
)
SELECT line, ROUND(loss, 2) AS loss INTO 'alerts/{line}/clogged' FROM latest
ALARM PARTITION BY line RAISE WHEN loss > @limit
