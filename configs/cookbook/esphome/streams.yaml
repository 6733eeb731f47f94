inputs:
  probes:
    topic: "{node}/sensor/ph/state"
    format: text
  nodes:
    topic: "{node}/status"
    format: text
