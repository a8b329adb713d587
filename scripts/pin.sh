#!/usr/bin/env bash
# Makes TERRAFORM_VERSION the release that s3ha builds on. It works in a copy of this
# repository, and writes go.mod, go.sum, scripts/terraform.sum and patches/ only at the end.
set -euo pipefail
cd "$(dirname "$0")/.."
unset TERRAFORM_SRC EDIT_DIR
export SPEED_UPS=${SPEED_UPS:-on}
. scripts/lib.sh

[ -n "${TERRAFORM_VERSION:-}" ] || fail "Name the release: make pin TERRAFORM_VERSION=X.Y.Z"
[[ $version =~ ^[0-9]+\.[0-9]+\.[0-9]+(-[a-z0-9]+)?$ ]] ||
  fail "'$TERRAFORM_VERSION' is not a release. Give three numbers, such as TERRAFORM_VERSION=$pinned."

refuse() { fail "$@" "Nothing was changed: the pin is still Terraform $pinned."; }

lock "$root/.build/patches"
copy=$root/.build/pin
remove_at_exit "$copy"
rm -rf "$copy"
mkdir "$copy"
tar --exclude=./.git --exclude=./.build --exclude=./bin --exclude=./dist -cf - . | tar -C "$copy" -xf -
cd "$copy"

source=$(download "$upstream@v$version") ||
  refuse "Could not get Terraform $version. Check TERRAFORM_VERSION, and that Go can download modules."

# A move to a later minor release keeps the one before it among the tested ones.
{
  grep -v "^$upstream v${version}[ /]" scripts/terraform.sum || true
  IFS=. read -r _ old_minor _ <<<"$pinned"
  IFS=. read -r _ new_minor _ <<<"$version"
  [ "$new_minor" -le "$old_minor" ] || grep "^$upstream v${pinned}[ /]" go.sum
} | LC_ALL=C sort -u >"$copy/.sum"
mv "$copy/.sum" scripts/terraform.sum

# `go get` would look for the nested modules, which are not published.
edits=("-require=$upstream@v$version" "-go=$(go_version "$source/go.mod" go.mod)")
while read -r path placeholder; do
  edits+=("-exclude=$path@$placeholder")
done < <(nested_modules "$source/go.mod")
while read -r path theirs _; do
  edits+=("-require=$path@$theirs")
done < <(differing_versions "$source/go.mod" go.mod)
go mod edit "${edits[@]}"
go mod tidy || refuse "Go could not settle s3ha's dependencies on Terraform $version."

tree=$copy/.build/edit
(
  root=$copy
  series
  release_tree "$tree"
  apply_patches "$tree" "To mend it, run 'make patches-edit TERRAFORM_VERSION=$version${variant:+ SPEED_UPS=off}' and do as it says. Then pin again." "${patches[@]}"
  tree_git "$tree" tag saved
) || refuse
output=$({ scripts/patches.sh edit && scripts/patches.sh save; } 2>&1) || refuse "$output"

cp go.mod go.sum "$root/"
cp scripts/terraform.sum "$root/scripts/"
for group in "${groups[@]}"; do
  rm -rf "$root/patches/$group"
  [ ! -d "patches/$group" ] || cp -R "patches/$group" "$root/patches/"
done

cd "$root"
say "Pinned Terraform $version. Nothing has been compiled: run ${variant:+SPEED_UPS=off }.ci/run before you commit."
if [ "$speed_ups" = on ]; then
  say "A speed-up can apply and yet be wrong on a new release. Its guards are among the tests of: make test-upstream"
else
  say "patches/speed-ups is as it was. Set SPEED_UPS=off until you have run: make patches-edit patches-save test-upstream"
fi
if [ "$version" != "$pinned" ] && stale=$(git grep -lF "$pinned" -- '*.md' docs); then
  say "These files still name $pinned:" "$stale"
fi
