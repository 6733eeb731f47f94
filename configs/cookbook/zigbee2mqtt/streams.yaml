inputs:
  climate:
    topic: zigbee2mqtt/{device}
  availability:
    topic: zigbee2mqtt/{device}/availability
    format: text    # a bare word or a JSON object, by version
vars: {limit: 8}
