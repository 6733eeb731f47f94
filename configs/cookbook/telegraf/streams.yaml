inputs:
  input:
    topic: telegraf/{host}/#
    events: metrics
vars: {limit: 9}
