version: "2"

run:
  tests: true
  allow-serial-runners: true

linters:
  default: none
  enable: [depguard, errcheck, errorlint, exhaustive, forbidigo, govet, staticcheck, unused]
  settings:
    depguard:
      rules:
        engine-and-schema:
          list-mode: lax
          files: ["${base-path}/engine/**", "${base-path}/schema/**", "!$test"]
          deny:
            - {pkg: flowd.dev/flowd/steps, desc: the engine and the schema know no particular step}
            - {pkg: flowd.dev/flowd/workflows, desc: no Go code knows a particular workflow}
        schema:
          list-mode: lax
          files: ["${base-path}/schema/**", "!$test"]
          deny:
            - {pkg: flowd.dev/flowd/engine, desc: the schema comes before the engine}
            - {pkg: k8s.io/client-go, desc: the schema knows no cluster}
        steps:
          list-mode: lax
          files: ["${base-path}/steps/**", "!$test"]
          allow: [flowd.dev/flowd/engine/step$, flowd.dev/flowd/steps]
          deny:
            - {pkg: flowd.dev/flowd, desc: a built-in step has only what any plugin has in engine/step}
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    exhaustive:
      default-signifies-exhaustive: true
    forbidigo:
      analyze-types: true
      forbid:
        - {pattern: '^time\.(Now|Since|Until)$', msg: a run takes its time from the clock passed in}
        - {pattern: '^time\.Sleep$', msg: wait for the event itself or move the clock}
  exclusions:
    rules:
      - linters: [errcheck]
        text: 'Error return value of `(.*\.)?Close` is not checked'
      - linters: [forbidigo]
        text: 'time\.(Now|Since|Until)'
        path-except: ^(engine/internal/(run|expression)|steps)/

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
