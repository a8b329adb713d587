#!/usr/bin/env bash
# Runs the static checks.
set -euo pipefail
cd "$(dirname "$0")/.."

tools=$(scripts/tools.sh lint)
workflows=()
while IFS= read -r file; do
  workflows+=("$file")
done < <(git ls-files '*/workflows/*.yml' '*/workflows/*.yaml')

set -x
go mod tidy -diff
go build ./...
go vet -tags interop,awsprovider,compat,speedups ./...
# The tests need Linux or macOS, so only the product is checked for Windows.
GOOS=darwin GOARCH=arm64 go vet -tags interop ./...
GOOS=windows GOARCH=amd64 go vet ./backend/... ./internal/... ./remote-state-s3/... ./statemgr/...
"$tools/golangci-lint" run
(cd testing/compat/apicheck && go vet ./... && "$tools/golangci-lint" run)
[ ${#workflows[@]} -eq 0 ] || "$tools/actionlint" "${workflows[@]}"
