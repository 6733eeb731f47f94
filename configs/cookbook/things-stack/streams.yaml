inputs:
  input:
    topic: v3/{application}/devices/{device}/up
vars: {limit: 100}
