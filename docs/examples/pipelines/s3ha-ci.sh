#!/usr/bin/env bash
# The steps of a Terraform pipeline, for any CI system. Start each with `exec`, so that signals reach Terraform.
#
#   install PREFIX   Build S3HA_COMMIT of S3HA_REPOSITORY as PREFIX/bin/terraform, unless it is there. Needs Go, git and make.
#   plan [ARG...]    Run init, and save a plan as tfplan.
#   apply [ARG...]   Apply tfplan. Exit with 3 instead if it would repeat an interrupted create. Needs jq.
#
# plan and apply work in the current folder, with the terraform on PATH.
set -euo pipefail

export TF_IN_AUTOMATION=1 TF_INPUT=0
# With a lease, a retry needs no force-unlock.
export TF_S3_LOCK_TTL=${TF_S3_LOCK_TTL:-60s}
# With any other interval a create can begin unrecorded, and the gate would not know of it.
export TF_STATE_PERSIST_INTERVAL=${TF_STATE_PERSIST_INTERVAL:-0s}

fail() {
  printf 's3ha-ci: %s\n' "$@" >&2
  exit 1
}

install_binary() {
  local prefix=$1 commit=${S3HA_COMMIT:-}
  [[ $commit =~ ^[0-9a-f]{40}$ ]] || fail "S3HA_COMMIT must be a full commit ID, so that a cached build cannot be stale"
  [[ $prefix == /* ]] || prefix=$PWD/$prefix
  if [ -x "$prefix/bin/terraform" ] && [ "$(cat "$prefix/commit" 2>/dev/null)" = "$commit" ]; then
    echo "s3ha-ci: $prefix already holds $commit"
    return
  fi
  [ -n "${S3HA_REPOSITORY:-}" ] || fail "S3HA_REPOSITORY is not set"
  checkout=$(mktemp -d)
  trap 'rm -rf "$checkout"' EXIT
  git -C "$checkout" init --quiet
  git -C "$checkout" fetch --quiet --depth=1 -- "$S3HA_REPOSITORY" "$commit"
  git -C "$checkout" checkout --quiet "$commit"
  rm -f "$prefix/commit"
  make -C "$checkout" install PREFIX="$prefix"
  echo "$commit" >"$prefix/commit"
}

# Stock Terraform would ignore the variables above, and run without their protection.
require_s3ha() {
  local version
  version=$(terraform version -json) || fail "cannot run terraform"
  [[ $version == *'"s3ha_version"'* ]] || fail "$(command -v terraform) is not s3ha: put s3ha first on PATH"
}

# The exit code of `state status` is too blunt to gate on: it is also 2 while one region of three is out.
gate() {
  local status planned repeats
  command -v jq >/dev/null || fail "jq is not on PATH"
  status=$(terraform state status -json) || [ $? -eq 2 ] || fail "cannot read the state's status, so nothing was applied"
  planned=$(terraform show -json tfplan) || fail "cannot read tfplan: run the plan step first"
  repeats=$(printf '%s\n' "$status" "$planned" | jq --raw-output --slurp '
    .[0].run as $run
    | [$run.operations[] | select(.action == "create") | .address] as $interrupted
    | .[1].resource_changes[]?
    | select(any(.change.actions[]; . == "create") and .change.importing == null)
    | select($run.omitted > 0 or IN(.address; $interrupted[]))
    | "  " + .address')
  if [ -n "$repeats" ]; then
    printf '%s\n' "s3ha-ci: nothing was applied. An earlier run may have created these, and the plan would create them again:" \
      "$repeats" "Add an import block for each that exists. If none does, run: terraform state repair" >&2
    exit 3
  fi
  jq --raw-output '"s3ha-ci: going on despite this: " + .problems[]' <<<"$status" >&2
}

case ${1:-}:$# in
  install:2)
    install_binary "$2"
    ;;
  plan:*)
    rm -f tfplan
    require_s3ha
    terraform init
    exec terraform plan -lock-timeout=5m -out=tfplan "${@:2}"
    ;;
  apply:*)
    require_s3ha
    gate
    exec terraform apply -lock-timeout=5m "${@:2}" tfplan
    ;;
  *)
    fail "usage: s3ha-ci.sh install PREFIX | plan [ARG...] | apply [ARG...]"
    ;;
esac
