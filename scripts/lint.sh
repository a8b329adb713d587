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
go build ./...
go vet -tags interop ./...
"$tools/golangci-lint" run
[ ${#workflows[@]} -eq 0 ] || "$tools/actionlint" "${workflows[@]}"
