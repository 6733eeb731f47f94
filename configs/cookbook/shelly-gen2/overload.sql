SELECT device, params.[switch:0].apower AS watts INTO 'alerts/{device}/overload'
FROM input TIMESTAMP BY CASE WHEN params.ts > 1e9 THEN params.ts ELSE EventEnqueuedUtcTime END
WHERE method IN ('NotifyStatus', 'NotifyFullStatus')
ALARM PARTITION BY device RAISE WHEN params.[switch:0].apower > @limit
