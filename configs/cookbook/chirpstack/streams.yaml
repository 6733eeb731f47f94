inputs:
  input:
    topic: application/+/device/{devEui}/event/up
    dedupe: [deduplicationId]
vars: {limit: 1.2}
