# This gateway's settings. docs/configuration.md describes them all.
# After an edit, run: weir service restart

# The name in this gateway's topics and results. The default is the host name.
#gateway: plant-7

# Put .sql rule files in this folder. They load as soon as they are saved.
rules: rules
state: /var/lib/weir

brokers:
  default:
    url: tcp://127.0.0.1:1883

# To take signed rule bundles over MQTT, list the public keys from: weir bundle keygen
#bundles: {group: dairy, keys: [ed25519-...]}
