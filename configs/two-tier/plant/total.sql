-- Each subtotal revises its hour's total, so the row with the most readings is the whole hour so far.
--
-- There is no window to close, and so nothing to be late for: an area may come back up to a week behind the others.
SELECT
    hour,
    SUM(parts) OVER (PARTITION BY hour LIMIT DURATION(day, 7)) AS parts,
    SUM(readings) OVER (PARTITION BY hour LIMIT DURATION(day, 7)) AS readings
INTO totals
FROM subtotals
