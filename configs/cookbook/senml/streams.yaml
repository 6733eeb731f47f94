inputs:
  input:
    topic: senml/#
    format: senml
vars: {limit: 2}
