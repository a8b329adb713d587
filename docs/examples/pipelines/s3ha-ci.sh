#!/usr/bin/env bash
# The steps of a Terraform pipeline, for any CI system. Start each with `exec`, so that signals reach Terraform.
#
#   install PREFIX   Install PREFIX/bin/terraform, unless it is there, from the archive at S3HA_URL, whose checksum is S3HA_SHA256.
#                    That needs curl. With no URL, build S3HA_COMMIT of S3HA_REPOSITORY, which needs Go, git and make.
#   plan [ARG...]    Run init, and save a plan as tfplan.
#   apply [ARG...]   Run init if this job has not, and apply tfplan. Exit with 3 instead if it would repeat an interrupted
#                    create. Needs jq.
#
# plan and apply work in the current folder, with the terraform on PATH. If you set TF_S3_ON_INTERRUPTED_CREATE, set it for both.
set -euo pipefail

export TF_IN_AUTOMATION=1 TF_INPUT=0
# With a lease, a retry needs no force-unlock.
export TF_S3_LOCK_TTL=${TF_S3_LOCK_TTL:-60s}
# This records each create before it begins even where there is no journal, as with release 0.1, so the gate knows of it.
export TF_STATE_PERSIST_INTERVAL=${TF_STATE_PERSIST_INTERVAL:-0s}
# Where init records the backend's arguments.
backend_record=${TF_DATA_DIR:-.terraform}/terraform.tfstate

fail() {
  printf 's3ha-ci: %s\n' "$@" >&2
  exit 1
}

# Finds the checksum in what was pasted, such as a line of SHA256SUMS or "sha256:...".
wanted_checksum() {
  local found
  found=$(tr A-F a-f <<<"${S3HA_SHA256:-}" | tr -c 0-9a-f '\n' | grep -xE '.{64}') ||
    fail "nothing was installed: S3HA_SHA256 must be the archive's SHA-256 checksum, of 64 hex digits. Copy its line from SHA256SUMS"
  [ ${#found} -eq 64 ] || fail "nothing was installed: S3HA_SHA256 holds several checksums. Keep only the line for the archive at S3HA_URL"
  echo "$found"
}

checksum_of() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi <"$1" | cut -c 1-64
}

# Messages leave the URL out, because it may hold a token.
install_archive() {
  local prefix=$1 url=$2 wanted actual
  wanted=$(wanted_checksum)
  if [ -x "$prefix/bin/terraform" ] && [ "$(cat "$prefix/sha256" 2>/dev/null)" = "$wanted" ]; then
    echo "s3ha-ci: $prefix already holds the archive $wanted"
    return
  fi
  command -v curl >/dev/null || fail "nothing was installed: curl is not on PATH"
  # The archive is unpacked beside the target, so that one rename replaces it.
  mkdir -p "$prefix/bin"
  unpacked=$(mktemp -d "$prefix/bin/.s3ha.XXXXXX")
  trap 'rm -rf "$unpacked"' EXIT
  curl --fail --silent --show-error --location --retry 3 --output "$unpacked/archive" --url "$url" ||
    fail "nothing was installed: cannot download S3HA_URL"
  actual=$(checksum_of "$unpacked/archive")
  [ "$actual" = "$wanted" ] ||
    fail "nothing was installed: the download does not match S3HA_SHA256" "  wanted $wanted" "  got    $actual" \
      "Check that both variables are for the same release and platform, and that the URL needs no login."
  tar -xzf "$unpacked/archive" -C "$unpacked" terraform ||
    fail "nothing was installed: S3HA_URL must be a .tar.gz archive of s3ha, for Linux or macOS"
  [[ $(CHECKPOINT_DISABLE=1 "$unpacked/terraform" version -json) == *'"s3ha_version"'* ]] ||
    fail "nothing was installed: the archive does not hold an s3ha that runs on $(uname -sm)"
  rm -f "$prefix/commit" "$prefix/sha256"
  mv -f "$unpacked/terraform" "$prefix/bin/"
  echo "$wanted" >"$prefix/sha256"
  echo "s3ha-ci: installed $prefix/bin/terraform"
}

install_build() {
  local prefix=$1 commit=${S3HA_COMMIT:-}
  [ -n "$commit" ] || fail "nothing was installed: set S3HA_URL and S3HA_SHA256 or, to build, S3HA_REPOSITORY and S3HA_COMMIT"
  [[ $commit =~ ^[0-9a-f]{40}$ ]] || fail "S3HA_COMMIT must be a full commit ID, so that a cached build cannot be stale"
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
  rm -f "$prefix/commit" "$prefix/sha256"
  make -C "$checkout" install PREFIX="$prefix"
  echo "$commit" >"$prefix/commit"
}

install_binary() {
  local prefix=$1 url
  [[ $prefix == /* ]] || prefix=$PWD/$prefix
  url=$(tr -d '[:space:]' <<<"${S3HA_URL:-}")
  if [ -n "$url" ]; then
    install_archive "$prefix" "$url"
  else
    install_build "$prefix"
  fi
}

# Stock Terraform would ignore the variables above, and run without their protection.
require_s3ha() {
  version=$(terraform version -json) || fail "cannot run terraform"
  [[ $version == *'"s3ha_version"'* ]] || fail "$(command -v terraform) is not s3ha: put s3ha first on PATH"
}

# Under "stop" and "adopt" a plan fails rather than repeat a create that is in doubt, so the creates in a saved plan are safe.
# The backend's argument wins over the variable, and release 0.1 knows neither.
plan_was_guarded() {
  local policy
  [[ $version != *'"s3ha_version": "0.1.'* ]] || return 1
  policy=$(jq --raw-output '.backend.config.on_interrupted_create // empty' "$backend_record") || return 1
  grep -qiwE 'stop|adopt' <<<"${policy:-${TF_S3_ON_INTERRUPTED_CREATE:-}}"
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
  if [ -n "$repeats" ] && ! plan_was_guarded; then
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
    [ -f tfplan ] || fail "cannot read tfplan: run the plan step first, or bring tfplan and .terraform.lock.hcl from its job"
    # A folder that an earlier job left may have the backend, and lack the plan's providers.
    if [ ! -f "$backend_record" ] || ! terraform show -json tfplan >/dev/null 2>&1; then
      terraform init
    fi
    gate
    exec terraform apply -lock-timeout=5m "${@:2}" tfplan
    ;;
  *)
    fail "usage: s3ha-ci.sh install PREFIX | plan [ARG...] | apply [ARG...]"
    ;;
esac
