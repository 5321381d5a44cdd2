version: "2"

run:
  build-tags: [browser, guests, install, netns, verbs]
  allow-parallel-runners: true

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable: [depguard, errorlint, misspell, revive, unconvert]
  exclusions:
    rules:
      - linters: [errcheck]
        text: 'Error return value of `(.*\.)?(Close|Fprint|Fprintf|Fprintln)` is not checked'
  settings:
    revive:
      rules:
        - name: exported
          arguments: [disableStutteringCheck]
        - name: package-comments
    # Imports point one way. Tests may import what they need.
    depguard:
      rules:
        sdk:
          files: ["${base-path}/sdk/**", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/wasmlane/wasmlane/sdk]
        internal:
          files: ["${base-path}/internal/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/wasmlane/wasmlane/sdk
            - github.com/wasmlane/wasmlane/internal
          deny: &layers
            - pkg: github.com/wasmlane/wasmlane
              desc: a folder imports only the layers beneath it
        hostfabric:
          files: ["${base-path}/hostfabric/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/wasmlane/wasmlane/sdk
            - github.com/wasmlane/wasmlane/internal
            - github.com/wasmlane/wasmlane/hostfabric
          deny: *layers
        contract:
          files: ["${base-path}/hostfabric/*.go", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/wasmlane/wasmlane/hostfabric/
              desc: the contract knows no driver
        protocols:
          files: ["${base-path}/protocols/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/wasmlane/wasmlane/sdk
            - github.com/wasmlane/wasmlane/internal
            - github.com/wasmlane/wasmlane/hostfabric$ # the contract, and no driver
            - github.com/wasmlane/wasmlane/protocols
          deny: *layers
        plugins:
          files: ["${base-path}/plugins/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/wasmlane/wasmlane/sdk
            - github.com/wasmlane/wasmlane/internal
            - github.com/wasmlane/wasmlane/plugins
          deny: *layers
        core:
          files: ["${base-path}/core/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/wasmlane/wasmlane/sdk
            - github.com/wasmlane/wasmlane/internal
            - github.com/wasmlane/wasmlane/hostfabric
            - github.com/wasmlane/wasmlane/protocols
            - github.com/wasmlane/wasmlane/plugins
            - github.com/wasmlane/wasmlane/core
          deny: *layers
        library:
          files:
            - "${base-path}/{sdk,internal,hostfabric,protocols,plugins,core}/**"
            - "!$test"
          list-mode: lax
          deny:
            - pkg: net/http
              desc: a program that imports only core links no HTTP
            - pkg: github.com/a-h/templ
              desc: a program that imports only core links no templ
            - pkg: github.com/gorilla/websocket
              desc: a program that imports only core links no HTTP
            - pkg: github.com/prometheus
              desc: a program that imports only core links no metrics code
            - pkg: go.etcd.io
              desc: a program that imports only core links no etcd code
            - pkg: github.com/spf13
              desc: a program that imports only core links no CLI code
        top:
          files: ["${base-path}/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd]
        web:
          files: ["${base-path}/web/**", "!$test"]
          list-mode: strict
          allow: [$gostd]
        dashboard:
          files: ["${base-path}/dashboard/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/wasmlane/wasmlane/sdk
            - github.com/wasmlane/wasmlane/plugins$
            - github.com/wasmlane/wasmlane/core$
            - github.com/wasmlane/wasmlane/web
            - github.com/wasmlane/wasmlane/dashboard
          deny: *layers
        public-api:
          files: ["${base-path}/{cmd,examples}/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/wasmlane/wasmlane/sdk
            - github.com/wasmlane/wasmlane$
            - github.com/wasmlane/wasmlane/plugins
            - github.com/wasmlane/wasmlane/core
            - github.com/wasmlane/wasmlane/dashboard
            - github.com/wasmlane/wasmlane/cmd
            - github.com/wasmlane/wasmlane/examples
          deny: *layers
        etcd:
          files: ["${base-path}/etcd/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/wasmlane/wasmlane/internal/clock
            - github.com/wasmlane/wasmlane/core
            - github.com/wasmlane/wasmlane/etcd
          deny: *layers
