#!/usr/bin/env bash
# The steps of .github/workflows/release.yml.
#
#   build TAG      Clones the pinned Terraform release, and writes archives with every backend to dist/. Takes PLATFORMS.
#   check ARCHIVE  Runs the archive's binary, which must have this version and every backend.
#   publish TAG    Makes a GitHub release of the archives in dist/ and their SHA256SUMS. Needs gh.
#
#   TERRAFORM_REPOSITORY  where to clone Terraform from (default: HashiCorp's repository)
set -euo pipefail
cd "$(dirname "$0")/.."
unset TERRAFORM_VERSION TERRAFORM_SRC SPEED_UPS
. scripts/lib.sh

release=$(cat VERSION)
work=$(mktemp -d)
remove_at_exit "$work"

require_tag() {
  [ "$1" = "v$release" ] || fail "The tag is $(printf %q "$1"), but VERSION says $release. Nothing was released. Tag v$release, or change VERSION."
}

build() {
  local found
  git -c advice.detachedHead=false clone --quiet --depth=1 --branch "v$pinned" -- \
    "${TERRAFORM_REPOSITORY:-https://$upstream}" "$work/terraform" || fail "Could not clone Terraform v$pinned."
  found=$(cat "$work/terraform/version/VERSION")
  [ "$found" = "$pinned" ] || fail "Terraform's tag v$pinned holds version $found. Nothing was built."
  say "Terraform v$pinned is commit $(git -C "$work/terraform" rev-parse HEAD)."
  TERRAFORM_SRC=$work/terraform scripts/dist.sh
}

unpacked_terraform() { env -i CHECKPOINT_DISABLE=1 AWS_EC2_METADATA_DISABLED=true HOME="$work" "$work/terraform" "$@" 2>&1; }

check() {
  local said backend
  tar -xzf "$1" -C "$work" terraform LICENSE NOTICE THIRD-PARTY-NOTICES || fail "$1 is not a whole archive of s3ha."
  said=$(unpacked_terraform version -json) || fail "The binary in $1 does not run:" "$said"
  [[ $said == *"\"terraform_version\": \"$pinned\""* && $said == *"\"s3ha_version\": \"$release\""* ]] ||
    fail "$1 is not s3ha $release on Terraform $pinned:" "$said"
  # Only a backend that is there can reject an argument, and it does so before it calls any service.
  mkdir "$work/stack"
  for backend in s3 gcs azurerm consul cos kubernetes oci oss pg; do
    printf 'terraform {\n  backend "%s" {\n    no_such_argument = 1\n  }\n}\n' "$backend" >"$work/stack/main.tf"
    said=$(unpacked_terraform -chdir="$work/stack" init -input=false -no-color) || true
    [[ $said == *'"no_such_argument" is not expected'* ]] || fail "$1 lacks the $backend backend:" "$said"
  done
  say "$1 is s3ha $release on Terraform $pinned, with every backend."
}

publish() {
  local archives=(dist/s3ha_*) archive
  for archive in "${archives[@]}"; do
    [[ $archive == "dist/s3ha_${release}_terraform_$pinned-full_"* ]] ||
      fail "dist/ must hold the archives of 'scripts/release.sh build $1', and no others. Nothing was released."
  done
  (cd dist && sha256 s3ha_* >SHA256SUMS)
  gh release create "$1" --verify-tag --title "s3ha $release" \
    --notes "Terraform $pinned with s3ha $release, and every backend. CHANGELOG.md lists the changes." "${archives[@]}" dist/SHA256SUMS
}

case ${1:-}:$# in
  build:2 | publish:2)
    require_tag "$2"
    "$1" "$2"
    ;;
  check:2) check "$2" ;;
  *) fail "usage: scripts/release.sh build TAG | check ARCHIVE | publish TAG" ;;
esac
