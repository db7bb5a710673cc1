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
        # A layer of engine/internal imports only the layers before it: data, lang, kube, store, runtime, tools, testkit.
        data:
          list-mode: lax
          files: ["${base-path}/engine/internal/data/**", "!$test"]
          allow:
            - flowd.dev/flowd/engine/internal/data
          deny: [{pkg: flowd.dev/flowd/engine/internal, desc: it is in a later layer than data}]
        lang:
          list-mode: lax
          files: ["${base-path}/engine/internal/lang/**", "!$test"]
          allow:
            - flowd.dev/flowd/engine/internal/data
            - flowd.dev/flowd/engine/internal/lang
          deny: [{pkg: flowd.dev/flowd/engine/internal, desc: it is in a later layer than lang}]
        kube:
          list-mode: lax
          files: ["${base-path}/engine/internal/kube/**", "!$test"]
          allow:
            - flowd.dev/flowd/engine/internal/data
            - flowd.dev/flowd/engine/internal/lang
            - flowd.dev/flowd/engine/internal/kube
          deny: [{pkg: flowd.dev/flowd/engine/internal, desc: it is in a later layer than kube}]
        store:
          list-mode: lax
          files: ["${base-path}/engine/internal/store/**", "!$test"]
          allow:
            - flowd.dev/flowd/engine/internal/data
            - flowd.dev/flowd/engine/internal/lang
            - flowd.dev/flowd/engine/internal/kube
            - flowd.dev/flowd/engine/internal/store
          deny: [{pkg: flowd.dev/flowd/engine/internal, desc: it is in a later layer than store}]
        runtime:
          list-mode: lax
          files: ["${base-path}/engine/internal/runtime/**", "!$test"]
          allow:
            - flowd.dev/flowd/engine/internal/data
            - flowd.dev/flowd/engine/internal/lang
            - flowd.dev/flowd/engine/internal/kube
            - flowd.dev/flowd/engine/internal/store
            - flowd.dev/flowd/engine/internal/runtime
          deny: [{pkg: flowd.dev/flowd/engine/internal, desc: it is in a later layer than runtime}]
        tools:
          list-mode: lax
          files: ["${base-path}/engine/internal/tools/**", "!$test"]
          allow:
            - flowd.dev/flowd/engine/internal/data
            - flowd.dev/flowd/engine/internal/lang
            - flowd.dev/flowd/engine/internal/kube
            - flowd.dev/flowd/engine/internal/store
            - flowd.dev/flowd/engine/internal/runtime
            - flowd.dev/flowd/engine/internal/tools
          deny: [{pkg: flowd.dev/flowd/engine/internal, desc: it is in a later layer than tools}]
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
        path-except: ^(engine/internal/(runtime/interpreter|lang/expression)|steps)/

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
