#!/usr/bin/env bash
# Holds the work tree to each release in testing/compat/releases: its exported Go
# names, and its binary taking turns with ours on one stack.
#
#   S3HA_RELEASED_DIR  a folder of ready binaries, named terraform-VERSION (default: build them)
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/lib.sh

# check_out COMMIT TREE makes TREE a clone of this repository at COMMIT.
check_out() {
  local commit=$1 tree=$2
  if ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
    [ "$(git rev-parse --is-shallow-repository 2>/dev/null)" != true ] ||
      fail "This clone is shallow, and lacks the released commit $commit. Run: git fetch --unshallow"
    fail "The released commit $commit is not here. Run this in a full clone, and check testing/compat/releases."
  fi
  [ ! -d "$tree" ] || return 0
  rm -rf "$tree.partial"
  git clone --quiet --no-checkout "$root" "$tree.partial"
  git -C "$tree.partial" checkout --quiet --detach "$commit"
  mv "$tree.partial" "$tree"
}

lock "$root/.build/releases"
while read -r release commit <&3; do
  tree=$root/.build/releases/$commit
  check_out "$commit" "$tree"

  say "Comparing Go names with $release"
  go run -C testing/compat/apicheck . "$tree" "$root"

  if [ -n "${S3HA_RELEASED_DIR:-}" ]; then
    binary=$(absolute "$S3HA_RELEASED_DIR")/terraform-$release
    [ -x "$binary" ] || fail "There is no program $binary. Check S3HA_RELEASED_DIR, or unset it to build the release."
  else
    binary=$tree/bin/terraform
    TERRAFORM_VERSION='' TERRAFORM_SRC='' "$tree/scripts/build.sh" "$binary"
  fi
  say "Taking turns with $release"
  go test -C testing/compat -count=1 -timeout=20m -tags compat . -released="$binary"
done 3<testing/compat/releases

go test -C testing/compat/apicheck .
