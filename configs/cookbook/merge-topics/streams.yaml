inputs:
  inlet:
    topic: plant/{line}/inlet
  outlet:
    topic: meters/{line}/outlet/bar
    format: text
vars: {limit: 0.8}
