# The second tier.
inputs:
  subtotals:
    topic: subtotals/{area}
    # An agent that was killed sends its last results again, each with the id that it had.
    dedupe: [_meta.id]
outputs:
  totals:
    topic: totals/{gateway}
