inputs:
  input:
    topic: N/{portal}/battery/{instance}/Dc/0/Voltage
    keepalive:
      topic: R/0123456789ab/keepalive
      payload: '{"keepalive-options": ["suppress-republish"]}'
      every: 30s
vars: {limit: 47}
