#!/usr/bin/env bash
# Runs Terraform's own tests.
#
#   series  those of each package that the series changes
#   timer   those of the stand-alone timer patch, on stock Terraform, with and without its fix
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/lib.sh

# upstream_test TREE ARG... runs `go test` in TREE with no way off this machine:
# nothing can listen on the proxy's port. A first pass fetches and compiles.
upstream_test() (
  cd "$1"
  shift
  go test -vet=off -exec=true "$@" >/dev/null
  unset TF_ACC NO_PROXY no_proxy
  export CHECKPOINT_DISABLE=1 AWS_EC2_METADATA_DISABLED=true HTTP_PROXY=127.0.0.1:0 HTTPS_PROXY=127.0.0.1:0
  go test -vet=off -timeout=60m "$@"
)

test_series() {
  local tree=$root/.build/test-$version$variant packages input
  lock "$tree"
  release_tree "$tree"
  series
  patched_tree "$tree" "${patches[@]}"
  add_module "$tree"
  # This file imports a nested module.
  rm -f "$tree/internal/command/views/hook_count_test.go"
  # A Go module has no symbolic links, so it lacks each expected result that is its own input.
  for input in "$tree"/internal/states/statefile/testdata/roundtrip/*.in.tfstate; do
    [ -e "${input%.in.tfstate}.out.tfstate" ] || cp "$input" "${input%.in.tfstate}.out.tfstate"
  done
  packages=$(tree_git "$tree" diff --name-only upstream HEAD -- '*.go' | sed -e 's|^|./|' -e 's|/[^/]*$||' | sort -u)
  # Some of Terraform's tests, such as TestWorkspaceListHuman, expect an order between two
  # pipes, and fail now and then on a busy machine. So a package that fails gets a second run.
  # shellcheck disable=SC2086 # a list of words
  upstream_test "$tree" $packages || upstream_test "$tree" $packages
}

test_timer() {
  local tree=$root/.build/timer-$version package=internal/backend/local output
  lock "$tree"
  release_tree "$tree"
  apply_patches "$tree" "Mend the patch in $tree, and write it again with 'git format-patch -1'." "$root"/patches/upstream/*.patch
  restore_module "$tree"
  upstream_test "$tree" "./$package"

  tree_git "$tree" checkout --quiet upstream -- "$package/hook_state.go" "$package/backend_apply.go"
  output=$(upstream_test "$tree" -run 'TestStateHookTimer|TestLocal_applyPersistsDuringSlowResource' "./$package" 2>&1) || true
  grep -q '^--- FAIL: TestStateHookTimer' <<<"$output" && grep -q '^--- FAIL: TestLocal_applyPersists' <<<"$output" ||
    fail "$output" "The timer's tests should compile, and fail, without its fix."
  echo "The timer's tests pass on Terraform $version with its fix, and fail without it."
}

case ${1:-} in
  series | timer) "test_$1" ;;
  *) fail "usage: scripts/test-upstream.sh series|timer" ;;
esac
