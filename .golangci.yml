version: "2"
run:
  build-tags: [e2e, emulators, chaos, promtool, browser, postgres, memory]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exhaustive
    - funlen
    - ginkgolinter
    - gocritic
    - godox
    - intrange
    - loggercheck
    - makezero
    - misspell
    - modernize
    - nilerr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    depguard:
      rules:
        # The API types can be imported without the operator.
        api:
          files: ["**/api/v1alpha1/*.go", "!$test"]
          deny:
            - pkg: windlass.dev/windlass/internal
            - pkg: sigs.k8s.io/controller-runtime
    exhaustive:
      default-signifies-exhaustive: true
    funlen:
      lines: 70
      statements: -1
    ginkgolinter:
      forbid-focus-container: true
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      enable-default-rules: true
      rules:
        - name: dot-imports
          arguments:
            - allowed-packages: [github.com/onsi/ginkgo/v2, github.com/onsi/gomega, github.com/onsi/gomega/gstruct, windlass.dev/windlass/test/scenario]
        - name: file-length-limit
          arguments:
            - max: 400
    staticcheck:
      dot-import-whitelist: [github.com/onsi/ginkgo/v2, github.com/onsi/gomega, github.com/onsi/gomega/gstruct, windlass.dev/windlass/test/scenario]
  exclusions:
    presets: [std-error-handling]
    rules:
      # A table of cases may be long, and misspell a name on purpose.
      - path: _test\.go$
        linters: [funlen, misspell]
      # A test may build a short string in a loop.
      - path: _test\.go$
        linters: [modernize]
        text: stringsbuilder
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [windlass.dev/windlass]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
