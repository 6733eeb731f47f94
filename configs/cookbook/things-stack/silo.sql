WITH levels AS (
    SELECT device, COALESCE(uplink_message.f_cnt, 0) AS frame,
        COALESCE(uplink_message.decoded_payload.level_cm, DECODE_BASE64(uplink_message.frm_payload, 'uint16')) AS level_cm
    FROM input TIMESTAMP BY received_at
    WHERE uplink_message.f_port = 2
)
SELECT device, level_cm, frame INTO 'alerts/{device}/low' FROM levels
ALARM PARTITION BY device RAISE WHEN level_cm < @limit
