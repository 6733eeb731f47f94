inputs:
  input:
    topic: "{device}/events/rpc"
vars: {limit: 2000}
