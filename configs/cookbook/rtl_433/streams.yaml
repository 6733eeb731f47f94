inputs:
  radio:
    topic: rtl_433/+/events
    timezone: America/Chicago
    dedupe: [model, id, channel, time]
tables:
  freezers: {file: freezers.csv}
