#!/usr/bin/env bash
# Tests the build as its users meet it, in clones of HEAD outside this checkout.
# With arguments, runs only those of: patches install source
set -euo pipefail
cd "$(dirname "$0")/.."
unset TERRAFORM_VERSION TERRAFORM_SRC EDIT_DIR PLATFORMS MAKEFLAGS MAKELEVEL BINARY PREFIX DESTDIR
. scripts/lib.sh

work=$(mktemp -d)
remove_at_exit "$work"
log=$work/log

clone() { git clone --quiet "file://$root" "$work/$1"; }

# passes NAME COMMAND...
passes() {
  local name=$1
  shift
  "$@" >"$log" 2>&1 || fail "FAIL $name" "$(cat "$log")"
  echo "ok   $name"
}

# refuses NAME PATTERN COMMAND... expects a failure whose output, as one line, matches.
refuses() {
  local name=$1 pattern=$2
  shift 2
  ! "$@" >"$log" 2>&1 && [[ $(tr '\n' ' ' <"$log") =~ $pattern ]] ||
    fail "FAIL $name: expected a failure that matches '$pattern'" "$(cat "$log")"
  echo "ok   $name"
}

# applies BINARY runs a real apply, kill and destroy on the embedded regions.
applies() {
  local output
  output=$(cd "$root" && S3HA_TERRAFORM=$1 go test -count=1 -v ./testing/scenarios -run 'TestScenarios/checkpoints/lock=both/^kill$') || true
  echo "$output"
  grep -q -- '--- PASS: .*/kill ' <<<"$output"
}

unchanged() { ! git status --porcelain | grep .; }

test_patches() {
  clone patches
  cd "$work/patches"
  local one=.build/edit two=$work/edit
  passes "an edit and a save" make patches-edit patches-save
  passes "they change nothing" unchanged
  passes "a second edit folder" make patches-edit EDIT_DIR="$two"

  echo '// One.' >>$one/help.go
  refuses "a save with uncommitted changes" 'uncommitted changes' make patches-save
  tree_git $one commit --quiet --all --message 'Add a line' --author "A long name that makes git fold the header <$(printf '%040d' 0)@example.invalid>"
  refuses "an edit over unsaved work" 'unsaved work' make patches-edit
  echo '// Two.' >>$one/help.go
  tree_git $one commit --quiet --all --fixup HEAD
  passes "a save of a new patch and its fixup" make patches-save patches-check
  passes "the fixup is folded in" grep -q '^+// Two' patches/0*-Add-a-line.patch
  refuses "a save from a stale folder" 'patches/ has changed' make patches-save EDIT_DIR="$two"

  local patch
  patch=$(echo patches/0*-Add-a-line.patch)
  cp "$patch" "$work/saved"
  sed 's/^Date: .*/Date: Fri, 2 Jan 1970 00:00:00 +0000/' "$work/saved" >"$patch"
  refuses "a patch edited by hand" 'Add-a-line.patch is not as a save' make patches-check
  sed 's/^ }$/ } else {/' "$work/saved" >"$patch"
  refuses "a patch that does not apply" 'Add-a-line.patch does not apply.*help\.go.*make patches-edit' make build
  cp "$work/saved" "$patch"

  seq -f '// %g' 600 >>$one/help.go
  tree_git $one commit --quiet --all --message 'Add too many lines'
  refuses "a series over its budget" 'over its budget' make patches-save patches-check

  sed 's/ h1:./ h1:0/' "$root/scripts/terraform.sum" >scripts/terraform.sum
  refuses "a release that is not the pinned one" 'checksum mismatch' \
    make build TERRAFORM_VERSION="$(awk '{ print $2; exit }' scripts/terraform.sum)"
}

test_install() {
  clone one
  clone 'another one'
  local prefix="$work/my prefix" installed="$work/my prefix/bin/terraform"
  passes "make install" make -C "$work/one" install PREFIX="$prefix"
  touch "$work/installed"
  passes "a second install" make -C "$work/one" install PREFIX="$prefix"
  passes "it leaves the binary alone" test ! "$installed" -nt "$work/installed"
  passes "make dist" make -C "$work/one" dist PLATFORMS=host
  passes "make dist in another clone" make -C "$work/another one" dist PLATFORMS=host
  passes "the two are the same" diff -r "$work/one/dist" "$work/another one/dist"
  mv "$work/one/dist" "$work/dist"
  rm -rf "$work/one" "$work/another one"

  cd "$work/dist"
  passes "SHA256SUMS" sha256 -c SHA256SUMS
  tar -xzf ./*.tar.gz
  passes "Terraform's licence" grep -q 'Business Source License' LICENSE
  passes "the modules' licences" grep -q 'github.com/aws/aws-sdk-go-v2/service/s3@v' THIRD-PARTY-NOTICES
  passes "the installed binary applies" applies "$installed"
  passes "the unpacked binary applies" applies "$work/dist/terraform"
}

# The nested modules are not published, so each backend among them is stood in
# for by a module that hands out the in-memory backend.
test_source() {
  clone source
  cd "$work/source"
  local source=$work/terraform path
  release_tree "$source"
  refuses "a source tree without nested modules" 'not a full Terraform source tree' make build TERRAFORM_SRC="$source"
  while read -r path; do
    mkdir -p "$source/${path#"$upstream"/}"
    echo "module $path" >"$source/${path#"$upstream"/}/go.mod"
    printf 'package %s\nimport "%s"\nvar New = inmem.New\n' "${path##*/}" "$upstream/internal/backend/remote-state/inmem" \
      >"$source/${path#"$upstream"/}/backend.go"
  done < <(awk -v m=$upstream/ 'index($1, m) == 1 { print $1 }' "$source/go.mod")

  passes "a build from a source tree" make build TERRAFORM_SRC="$source"
  passes "the tree is not changed" tree_git "$source" diff --exit-code upstream
  mkdir "$work/gcs"
  printf 'terraform {\n  backend "gcs" {}\n}\n' >"$work/gcs/main.tf"
  passes "it keeps the other backends" env -i CHECKPOINT_DISABLE=1 HOME="$work" bin/terraform -chdir="$work/gcs" init
  passes "it applies with this S3 backend" applies "$PWD/bin/terraform"
}

[ $# -gt 0 ] || set -- patches install source
for part in "$@"; do
  case $part in
    patches | install | source) "test_$part" ;;
    *) fail "usage: scripts/test-build.sh [patches] [install] [source]" ;;
  esac
done
