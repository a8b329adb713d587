#!/usr/bin/env bash
# Runs Terraform's own tests.
#
#   series  those of each package that the series changes
#   alone   those of each patch that is offered upstream, on stock Terraform with no other patch
#           (PATCH=REGEXP chooses by path)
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

# fit_tests TREE makes up for what a published module lacks.
fit_tests() {
  local input
  # This file imports a nested module.
  rm -f "$1/internal/command/views/hook_count_test.go"
  # A Go module has no symbolic links, so it lacks each expected result that is its own input.
  for input in "$1"/internal/states/statefile/testdata/roundtrip/*.in.tfstate; do
    [ -e "${input%.in.tfstate}.out.tfstate" ] || cp "$input" "${input%.in.tfstate}.out.tfstate"
  done
}

# changed_packages TREE prints the packages whose files differ from upstream's.
changed_packages() {
  tree_git "$1" diff --name-only upstream HEAD -- '*.go' ':!*/testdata/*' | sed -e 's|^|./|' -e 's|/[^/]*$||' | sort -u
}

test_series() {
  local tree=$root/.build/test-$version$variant packages
  lock "$tree"
  release_tree "$tree"
  series
  patched_tree "$tree" "${patches[@]}"
  add_module "$tree"
  fit_tests "$tree"
  packages=$(changed_packages "$tree")
  # Some of Terraform's tests, such as TestWorkspaceListHuman, expect an order between two
  # pipes, and fail now and then on a busy machine. So a package that fails gets a second run.
  # shellcheck disable=SC2086 # a list of words
  upstream_test "$tree" $packages || upstream_test "$tree" $packages
}

# added_tests TREE PACKAGE prints the tests that TREE adds to PACKAGE, with | between.
added_tests() {
  tree_git "$1" diff upstream HEAD -- ":(glob)${2#./}/*_test.go" | sed -n 's/^+func \(Test[A-Za-z0-9_]*\)(.*/\1/p' | paste -sd '|' -
}

# stand_in_backends TREE lets stock compile without its nested modules. Each
# backend among them hands out the in-memory one. No file of stock changes but go.mod.
stand_in_backends() {
  local tree=$1 path
  while read -r path _; do
    [[ $path == */remote-state/* ]] || continue
    mkdir -p "$tree/${path#"$upstream"/}"
    printf 'package %s\nimport "%s"\nvar New = inmem.New\n' "${path##*/}" "$upstream/internal/backend/remote-state/inmem" \
      >"$tree/${path#"$upstream"/}/backend.go"
  done < <(nested_modules "$tree/.git/upstream.mod")
}

# test_patch TREE PATCH applies PATCH alone, and tests each package that it changes.
test_patch() {
  local tree=$1 patch=$2 package tests all_tests='' whole=() output
  echo "--> ${patch#"$root"/}"
  apply_patches "$tree" "It is offered upstream, so it must apply to stock Terraform with no other patch." "$patch"
  restore_module "$tree"
  stand_in_backends "$tree"
  fit_tests "$tree"
  for package in $(changed_packages "$tree"); do
    all_tests+=$(added_tests "$tree" "$package")
  done
  [ -n "$all_tests" ] || fail "${patch#"$root"/} adds no test. Each patch that is offered upstream carries its own."

  for package in $(changed_packages "$tree"); do
    case $package in
      # These take minutes, and "series" runs all their tests. So only the patch's own run here, unoptimised.
      ./internal/terraform | ./internal/command)
        tests=$(added_tests "$tree" "$package")
        if [ -n "$tests" ]; then
          output=$(upstream_test "$tree" -gcflags='-N -l' -run "^($tests)\$" "$package" 2>&1) &&
            [[ $output != *'no tests to run'* ]] || fail "$output"
          echo "$output"
        else
          (cd "$tree" && go build -gcflags='-N -l' "$package")
          echo "built	$package"
        fi
        ;;
      *) whole+=("$package") ;;
    esac
  done
  [ ${#whole[@]} -eq 0 ] || upstream_test "$tree" "${whole[@]}"
}

test_alone() {
  local tree=$root/.build/alone-$version patch chosen=()
  series
  for patch in "${patches[@]}" "$root"/patches/upstream/*.patch; do
    [[ $patch == "$root"/patches/wiring/* || ! ${patch#"$root"/} =~ ${PATCH:-.} ]] || chosen+=("$patch")
  done
  [ ${#chosen[@]} -gt 0 ] || fail "PATCH matches no patch that is offered upstream. Give a regular expression, such as PATCH=fixes/."
  lock "$tree"
  release_tree "$tree"
  for patch in "${chosen[@]}"; do
    test_patch "$tree" "$patch"
  done
  echo "Patches that apply to Terraform $version alone and pass: ${#chosen[@]}."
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
  series | alone | timer) "test_$1" ;;
  *) fail "usage: scripts/test-upstream.sh series|alone|timer" ;;
esac
