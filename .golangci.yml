version: "2"
linters:
  default: standard
  enable: [errorlint, misspell, nolintlint, unconvert, copyloopvar, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [relay]
