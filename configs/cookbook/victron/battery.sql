SELECT portal, instance, ROUND(value, 2) AS volts INTO 'alerts/{portal}/battery/{instance}' FROM input
ALARM PARTITION BY portal, instance
    RAISE WHEN value < @limit
    CLEAR WHEN value > @limit + 2
