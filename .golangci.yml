version: "2"

run:
  build-tags: [full]
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forcetypeassert
    - gocritic
    - godox
    - intrange
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        provider-knows-only-the-api:
          files: ["**/provider/*.go", "**/resources/*.go", "**/engine/api/*.go", "!$test"]
          deny:
            - pkg: github.com/twmb/franz-go
              desc: only the engine talks to Kafka
    errcheck:
      exclude-functions:
        - (*github.com/spf13/cobra.Command).MarkFlagRequired
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-keys-type
        - name: error-naming
        - name: error-strings
        - name: errorf
        - name: indent-error-flow
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-declaration
        - name: var-naming
  exclusions:
    presets: [std-error-handling]
    rules:
      # A failed assertion fails the test.
      - path: _test\.go
        linters: [forcetypeassert, unparam]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/kafka-mirror/terraform-provider-kafka]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
