#!/usr/bin/env bash
# Runs every test that does not need the built binary.
set -euo pipefail
cd "$(dirname "$0")/.."

packages=$(go list ./... | grep -Ev '/testing/(scenarios|kills)$')
read -r compiler _ <<<"$(go env CC)"
race=
if command -v "$compiler" >/dev/null; then
  export CGO_ENABLED=1
  race=-race
else
  echo "There is no C compiler ($compiler), so the unit tests run without -race." >&2
fi
# shellcheck disable=SC2086 # lists of words
go test $race -timeout=40m $packages
# -race leaves time for only a tenth of the simulation's seeds.
[ -z "$race" ] || CGO_ENABLED=0 go test -timeout=40m ./remote-state-s3/internal/simulation -run 'TestSimulation$'
