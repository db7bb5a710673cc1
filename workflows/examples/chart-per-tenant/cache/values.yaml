image: valkey/valkey
megabytes: 64
networkPolicy:
  enabled: false
