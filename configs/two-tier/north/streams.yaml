# The first tier. Each area's agent has a copy of this folder, with its own name in the topic.
inputs:
  readings:
    topic: machines/north/{machine}
    # When a node dies, machines send again what it had not acknowledged, and another node delivers under new packet ids.
    dedupe: [machine, ts]
outputs:
  subtotals:
    topic: subtotals/{gateway}
vars:
  every: 10 # seconds
