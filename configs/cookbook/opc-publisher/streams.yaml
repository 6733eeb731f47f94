inputs:
  input:
    topic: opc/{publisher}/messages
    events: Messages.Payload.*
vars: {limit: 220}
