# Where the rules in this folder read and write. `make demo` runs them on simulated sensors.

inputs:
  # Payloads look like {"sensorId": "t1", "devicetype": "temperature", "reading": 71.5, "ts": "2026-01-01T08:00:00Z"}.
  input:
    topic: sensors/{sensorId}

outputs:
  # {rule} is the name of the rule's file, and {sensorId} a column of its result.
  output:
    topic: alerts/{rule}/{sensorId}
  # The broker keeps the present state of each alarm for whoever subscribes later.
  alarms:
    topic: alerts/{rule}/{sensorId}
    retain: true
  summaries:
    topic: alerts/{rule}/{devicetype}

# A gateway can set its own values under vars in weir.yaml.
vars:
  limit: 100
  deadband: 5
  max_growth: 5
