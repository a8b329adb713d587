#!/usr/bin/env bash
# Builds patched Terraform as OUTPUT, which is replaced atomically and only if it differs.
#
#   TERRAFORM_VERSION  the release to patch (default: the one in go.mod)
#   TERRAFORM_SRC      a full source tree to patch instead; it is copied, never changed
#   SPEED_UPS          "off" leaves out patches/speed-ups
#   GOOS, GOARCH       the platform
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/lib.sh

[ $# -eq 1 ] || fail "usage: scripts/build.sh OUTPUT"
output=$(absolute "$1")
[ ! -d "$output" ] || fail "$1 is a folder. Name the file to write."
mkdir -p "${output%/*}" && [ -w "${output%/*}" ] ||
  fail "Cannot write to ${output%/*}. To install elsewhere, run: make install PREFIX=FOLDER"
series

if [ -n "${TERRAFORM_SRC:-}" ]; then
  [ -z "${TERRAFORM_VERSION:-}" ] || fail "Set TERRAFORM_SRC or TERRAFORM_VERSION, not both."
  [ -f "$TERRAFORM_SRC/version/VERSION" ] && [ -f "$TERRAFORM_SRC/internal/legacy/go.mod" ] ||
    fail "TERRAFORM_SRC ($TERRAFORM_SRC) is not a full Terraform source tree." \
      "It needs version/VERSION and the nested modules, such as internal/legacy, as a git clone has them."
  source=$(cd "$TERRAFORM_SRC" && pwd -P)
  [[ $root/ != "$source"/* ]] || fail "This repository is inside TERRAFORM_SRC. Move it out, so that the source can be copied."
  tree=$root/.build/terraform-src$variant
  lock "$tree"
  rm -rf "$tree"
  import_tree "$source" "$tree"
  apply_patches "$tree" "Check out v$pinned in $TERRAFORM_SRC, or move the series to its release: see patches/README.md." \
    "${patches[@]:0:${#patches[@]}-1}"
else
  tree=$root/.build/terraform-$version$variant
  lock "$tree"
  release_tree "$tree"
  patched_tree "$tree" "${patches[@]}"
fi
add_module "$tree"

# Go leaves a binary alone if it is up to date, so one is kept beside the tree.
built=$tree-$(go env GOOS)-$(go env GOARCH)
[ -f "$built" ] || say "Compiling Terraform. The first build takes several minutes."
(cd "$tree" && go build -mod=readonly -o "$built" \
  -ldflags "-s -w -X $upstream/version.dev=no -X main.s3haVersion=$(cat "$root/VERSION")" .)

if cmp -s "$built" "$output"; then
  say "$1 is up to date."
else
  replace_file "$built" "$output"
  say "Built $1: Terraform $(cat "$tree/version/VERSION") with s3ha $(cat VERSION)${variant:+, without the speed-ups}."
fi
