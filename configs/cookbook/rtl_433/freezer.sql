WITH readings AS (
    SELECT model, channel, COALESCE(temperature_C, (temperature_F - 32) / 1.8) AS celsius
    FROM radio TIMESTAMP BY time OVER model, channel
)
SELECT f.place, r.celsius INTO 'alerts/{place}/thaw'
FROM readings r JOIN freezers f ON f.model = r.model AND f.channel = r.channel
ALARM PARTITION BY r.model, r.channel RAISE WHEN r.celsius > -15 FOR 2 EVENTS
