inputs:
  input:
    topic: statestream/sensor/{entity}/state
    format: text
vars: {limit: 5}
