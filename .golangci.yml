version: "2"

run:
  build-tags: [interop, awsprovider, compat, speedups]
  timeout: 40m

linters:
  default: standard
  enable:
    - bodyclose # a leaked response holds a connection for the rest of an apply
    - durationcheck # leases and timeouts are derived from each other
    - errorlint # a failure's kind must survive wrapping
    - misspell
    - nolintlint
    - unconvert
  settings:
    errorlint:
      errorf: false # %v is how an error's kind is hidden on purpose
    errcheck:
      exclude-functions: # a failure to print cannot be reported
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    nolintlint:
      require-explanation: true
      require-specific: true

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
