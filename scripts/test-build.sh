#!/usr/bin/env bash
# Tests the build as its users meet it, in clones of HEAD outside this checkout.
# With arguments, runs only those of: patches groups plain versions pin install source
# The argument "backends" runs "source" with every backend that can be downloaded, which is a long compile.
set -euo pipefail
cd "$(dirname "$0")/.."
unset TERRAFORM_VERSION TERRAFORM_SRC EDIT_DIR PLATFORMS PATCH MAKEFLAGS MAKELEVEL BINARY PREFIX DESTDIR
. scripts/lib.sh

work=$(mktemp -d)
remove_at_exit "$work"
log=$work/log

clone() { git clone --quiet "file://$root" "$work/$1"; }

# passes NAME COMMAND...
passes() {
  local name=$1
  shift
  ("$@") >"$log" 2>&1 || fail "FAIL $name" "$(cat "$log")"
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
  passes "the fixup is folded in" grep -q '^+// Two' patches/wiring/0*-Add-a-line.patch
  refuses "a save from a stale folder" 'patches/ has changed' make patches-save EDIT_DIR="$two"

  local patch
  patch=$(echo patches/wiring/0*-Add-a-line.patch)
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

# add_commit FILE LINE SUBJECT [GROUP] commits one more line in the edit folder.
add_commit() {
  echo "$2" >>".build/edit/$1"
  tree_git .build/edit add "$1"
  tree_git .build/edit commit --quiet --message "$3" ${4:+--message "Group: $4"}
}

test_groups() {
  clone groups
  cd "$work/groups"
  passes "an edit folder" make patches-edit
  add_commit help.go '// A fix.' 'Fix it' fix
  refuses "a group that does not exist" "'Group: fix'.*fixes wiring" make patches-save
  passes "it changes nothing" unchanged
  tree_git .build/edit commit --quiet --amend --message 'Fix it' --message 'Group: fixes'
  passes "a save of a fix" make patches-save patches-check
  passes "it is in its folder" test -f patches/fixes/0*-Fix-it.patch
  refuses "a fix with no test" 'Fix-it.patch adds no test' make test-alone PATCH=Fix-it
  refuses "a PATCH that matches nothing" 'PATCH matches no patch' make test-alone PATCH=no-such-patch

  cp patches/fixes/0*-Fix-it.patch patches/
  refuses "a patch in no group" 'Fix-it.patch is in no group' make patches-check
  rm patches/0*-Fix-it.patch

  add_commit leak.go "import _ \"$upstream/s3ha/backend\"" 'Import it' fixes
  refuses "a fix that imports s3ha" 'may import s3ha.*fixes/[0-9]*-Import-it' make patches-save patches-check
}

# test_plain gives the series a speed-up that does not apply, which must hold up nothing with SPEED_UPS=off.
test_plain() {
  clone plain
  cd "$work/plain"
  local older patch hint='Speed-it-up.patch does not apply.*SPEED_UPS=off'
  older=$(awk '{ print substr($2, 2); exit }' scripts/terraform.sum)
  refuses "a bad SPEED_UPS" "SPEED_UPS is no, and must be 'on' or 'off'" make build SPEED_UPS=no

  patch=patches/speed-ups/0000-Speed-it-up.patch
  mkdir -p patches/speed-ups
  printf '%s\n' 'From: s3ha <s3ha@example.invalid>' 'Subject: Speed it up' '' \
    '--- a/help.go' '+++ b/help.go' '@@ -1 +1 @@' '-No such line' '+A line' >$patch
  cp -R patches/speed-ups "$work/speed-ups"
  refuses "a build with a speed-up that does not apply" "$hint" make build SPEED_UPS=on
  refuses "a pin with it" "$hint.*Nothing was changed" make pin SPEED_UPS=on TERRAFORM_VERSION="$older"

  passes "a build without the speed-ups" make build SPEED_UPS=off BINARY=bin/plain
  passes "it has a tree of its own" test -f ".build/terraform-$pinned-plain/.git/inputs" -a ! -f ".build/terraform-$pinned/.git/inputs"
  passes "it applies" applies "$PWD/bin/plain"
  passes "an install and an archive" make install dist SPEED_UPS=off PREFIX="$work/plain-prefix" PLATFORMS=host
  passes "the same binary is installed" cmp bin/plain "$work/plain-prefix/bin/terraform"
  passes "the archive's name tells it apart" test -f dist/*"_$pinned-plain_"*

  passes "an edit without the speed-ups" make patches-edit SPEED_UPS=off
  passes "a save, which goes by the folder" make patches-save SPEED_UPS=on
  add_commit help.go '// Faster.' 'Add a speed-up' speed-ups
  refuses "a speed-up in that folder" 'made with SPEED_UPS=off' make patches-save
  passes "a pin without the speed-ups" make pin SPEED_UPS=off TERRAFORM_VERSION="$older"
  passes "the rest is saved on it" make patches-check SPEED_UPS=off
  passes "the speed-ups are as they were" diff -r "$work/speed-ups" patches/speed-ups
}

test_versions() {
  clone versions
  cd "$work/versions"
  local raised=github.com/hashicorp/go-plugin
  go mod edit -require=$raised@v0.999.0
  refuses "a raised version" "changes versions that Terraform pins.*$raised v0.999.0, where Terraform has v" make build
  git checkout --quiet go.mod

  printf 'package backend\nimport _ "github.com/anishathalye/porcupine"\n' >backend/leak.go
  refuses "a test's dependency in the product" "porcupine.*only modules that Terraform's go.mod lists" make build
}

test_pin() {
  clone pin
  cd "$work/pin"
  local older patch
  older=$(awk '{ print substr($2, 2); exit }' scripts/terraform.sum)
  refuses "a pin with no release" 'make pin TERRAFORM_VERSION=X.Y.Z' make pin
  refuses "a pin to what is not a release" "'latest' is not a release" make pin TERRAFORM_VERSION=latest
  refuses "a pin that cannot be downloaded" 'Could not get Terraform 1.0.999.*Nothing was changed' \
    env GOPROXY=off make pin TERRAFORM_VERSION=1.0.999
  passes "they change nothing" unchanged

  # Some speed-ups need the pinned release.
  local -x SPEED_UPS=off
  patch=$(echo patches/wiring/9999-*)
  sed 's/backendHTTP/backendOther/' "$root/$patch" >"$patch"
  refuses "a pin to which a patch does not apply" "$patch does not apply.*Nothing was changed" make pin TERRAFORM_VERSION="$older"
  git checkout --quiet patches
  passes "it changes nothing" unchanged

  passes "a pin to $older" make pin TERRAFORM_VERSION="$older"
  passes "the series is saved on it" make patches-check
  cp "$log" "$work/checked"
  passes "it is the default release" grep -F "applies to Terraform $older, without the speed-ups." "$work/checked"
  passes "a pin back" make pin TERRAFORM_VERSION="$pinned"
  passes "it restores every file" unchanged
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

# test_source BACKEND... builds from a tree with those real backends, and stand-ins for the rest.
test_source() {
  clone source
  cd "$work/source"
  local source=$work/terraform backend
  release_tree "$work/published"
  refuses "a source tree without nested modules" 'not a full Terraform source tree' make build TERRAFORM_SRC="$work/published"
  passes "a full source tree" scripts/source-tree.sh "$source" "$@"
  cp -R "$source" "$work/before"

  passes "a build from it" make build TERRAFORM_SRC="$source"
  passes "the tree is not changed" diff -r "$work/before" "$source"
  passes "the build used its go.mod" cmp "$source/go.mod" ".build/terraform-src$variant"/go.mod
  go version -m bin/terraform | awk '$1 == "dep" { print $2, $3 }' >"$work/linked"
  passes "the binary has the SDK of the azurerm backend" grep -F terraform-plugin-sdk/v2 "$work/linked"
  passes "and only the tree's versions" check_versions "$source/go.mod" "$work/linked"
  mkdir "$work/stack"
  for backend in "$@"; do
    printf 'terraform {\n  backend "%s" {\n    no_such_argument = 1\n  }\n}\n' "${backend/azure/azurerm}" >"$work/stack/main.tf"
    refuses "the $backend backend checks its arguments" 'no_such_argument" is not expected' \
      env -i CHECKPOINT_DISABLE=1 HOME="$work" bin/terraform -chdir="$work/stack" init -input=false -no-color
  done
  passes "it applies with this S3 backend" applies "$PWD/bin/terraform"
}

[ $# -gt 0 ] || set -- patches groups plain versions pin install source
for part in "$@"; do
  case $part in
    patches | groups | plain | versions | pin | install) "test_$part" ;;
    source) test_source azure gcs ;;
    backends) test_source azure consul cos gcs kubernetes oss pg ;;
    *) fail "usage: scripts/test-build.sh [patches] [groups] [plain] [versions] [pin] [install] [source | backends]" ;;
  esac
done
