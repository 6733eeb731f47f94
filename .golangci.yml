version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
    - wastedassign
  settings:
    misspell:
      ignore-rules: [mosquitto]
    # Imports go one way: cmd → agent → rules → engine; agent → store, mqtt; cmd → install.
    depguard:
      rules:
        engine:
          files: ["**/engine/**", "!$test"]
          deny:
            - {pkg: weir/agent, desc: the engine is at the bottom}
            - {pkg: weir/rules, desc: the engine is at the bottom}
            - {pkg: weir/mqtt, desc: the engine knows nothing of MQTT}
            - {pkg: weir/store, desc: the engine knows nothing of the disk}
            - {pkg: go.etcd.io/bbolt, desc: the engine knows nothing of the disk}
            - {pkg: os$, desc: the engine does no I/O}
            - {pkg: net$, desc: the engine does no I/O}
        rules:
          files: ["${base-path}/rules/**", "!$test"]
          deny:
            - {pkg: weir/agent, desc: the agent imports rules}
            - {pkg: weir/store, desc: only the agent uses the store}
            - {pkg: weir/mqtt$, desc: rules may use mqtt/topic alone}
        plumbing:
          files: ["${base-path}/store/**", "${base-path}/mqtt/**", "${base-path}/install/**", "!$test"]
          deny:
            - {pkg: weir/agent, desc: the agent imports this package}
            - {pkg: weir/engine, desc: this package knows nothing of SQL}
            - {pkg: weir/rules, desc: this package knows nothing of SQL}
  exclusions:
    presets: [comments, std-error-handling]

formatters:
  enable: [gofmt]
