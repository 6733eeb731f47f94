inputs:
  input:
    topic: iotgateway
    events: values
vars: {limit: 2.5}
