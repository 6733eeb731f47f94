# Every agent of the example runs on this file, with its own GATEWAY: north, south, west or plant.
gateway: ${GATEWAY}
rules: ${GATEWAY}
state: ${GATEWAY}.state

brokers:
  default:
    # The three nodes, tried in turn. Start each agent's list at another one to spread them out.
    url:
      - ${BROKER_1}
      - ${BROKER_2}
      - ${BROKER_3}
    protocol: 3.1.1 # NATS has no MQTT 5
