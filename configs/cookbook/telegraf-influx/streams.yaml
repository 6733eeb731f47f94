inputs:
  input:
    topic: telegraf/#
    format: influx
vars: {limit: 9}
