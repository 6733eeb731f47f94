inputs:
  sensors:
    topic: tele/{device}/SENSOR
    timezone: Europe/Berlin
  wills:
    topic: tele/{device}/LWT
    format: text
vars: {limit: 75}
