version: "2"

run:
  timeout: 15m
  build-tags: [install, rehearsal]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      # ST1005 takes an error that begins with a name, such as RabbitMQ, for a capitalised one.
      checks: [all, -ST1005, -QF1008]
  exclusions:
    presets:
      # Errors from Close and from printing need no check.
      - std-error-handling

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
