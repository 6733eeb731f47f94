inputs:
  input:
    topic: spBv1.0/plant/#
    format: sparkplug
vars: {limit: 15}
