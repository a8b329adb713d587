#!/usr/bin/env bash
# Builds patched Terraform as OUTPUT, which is replaced atomically and only if it differs.
#
#   TERRAFORM_VERSION  the release to patch (default: the one in go.mod)
#   TERRAFORM_SRC      a full source tree to patch instead; it is copied, never changed
#   GOOS, GOARCH       the platform
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/lib.sh

[ $# -eq 1 ] || fail "usage: scripts/build.sh OUTPUT"
output=$(absolute "$1")
series

tree=$root/.build/terraform-$version
lock "$tree"
release_tree "$tree"
patched_tree "$tree" "${patches[@]}"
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
  say "Built $1: Terraform $(cat "$tree/version/VERSION") with s3ha $(cat VERSION)."
fi
