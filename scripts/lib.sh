# Shared by the build scripts: Terraform source trees under git, and the patch series.
# Runs from the repository's root, and keeps to what macOS's bash 3.2 has.
# shellcheck shell=bash

root=$(pwd -P)
upstream=github.com/hashicorp/terraform
pinned=$(awk -v m=$upstream '$1 == m { print substr($2, 2) }' go.mod)
version=${TERRAFORM_VERSION:-$pinned}
version=${version#v}

# The patch that drops the backends of Terraform's nested modules is known by
# its subject, and is always the last.
last_subject='backend: drop the backends of nested modules'

export CGO_ENABLED=0 GOFLAGS='-buildvcs=false -trimpath' GOWORK=off

say() { printf '%s\n' "$@" >&2; }

fail() {
  say "$@"
  exit 1
}

# absolute PATH also expands a leading ~/, which some shells leave in "make NAME=~/...".
absolute() {
  case $1 in
    \~/*) echo "$HOME/${1#*/}" ;;
    /*) echo "$1" ;;
    *) echo "$root/$1" ;;
  esac
}

[ -z "${TERRAFORM_SRC:-}" ] || TERRAFORM_SRC=$(absolute "$TERRAFORM_SRC")

# use_speed_ups on|off sets groups to the folders of patches/ in the order that
# they are applied, and variant to what keeps the two builds' files apart.
use_speed_ups() {
  speed_ups=$1
  case $speed_ups in
    on) groups=(fixes wiring speed-ups) variant= ;;
    off) groups=(fixes wiring) variant=-plain ;;
    *) fail "SPEED_UPS is $(printf %q "$speed_ups"), and must be 'on' or 'off'. Nothing was done." ;;
  esac
}

# The speed-ups have been shown to change nothing only on the pinned release, so
# another goes without them unless SPEED_UPS asks.
source_version=$version
[ ! -f "${TERRAFORM_SRC:-}/version/VERSION" ] || source_version=$(cat "$TERRAFORM_SRC/version/VERSION")
if [ "$source_version" = "$pinned" ]; then
  use_speed_ups "${SPEED_UPS:-on}"
else
  use_speed_ups "${SPEED_UPS:-off}"
fi

# tree_git TREE ARG... runs git on TREE alone, whatever the user's settings are.
# Naming the git folder keeps a damaged tree from resolving to this repository.
tree_git() {
  local tree=$1
  shift
  (
    unset GIT_INDEX_FILE GIT_OBJECT_DIRECTORY GIT_COMMON_DIR
    export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 LC_ALL=C
    cd "$tree" && git --git-dir=.git --work-tree=. -c user.name=s3ha -c user.email=s3ha@example.invalid \
      -c gc.auto=0 -c core.abbrev=12 -c core.attributesFile=/dev/null -c core.excludesFile=/dev/null "$@"
  )
}

# lock PATH holds PATH.lock until this script ends. macOS has no flock command,
# so the lock is a symbolic link to its holder's process ID.
lock() {
  local path=$1.lock holder told=
  mkdir -p "$(dirname "$path")"
  until ln -s $$ "$path" 2>/dev/null; do
    if ! holder=$(readlink "$path"); then
      [ -w "$(dirname "$path")" ] || fail "Cannot write to $(dirname "$path")."
      sleep 1
    elif ! kill -0 "$holder" 2>/dev/null && mkdir "$path.$holder" 2>/dev/null; then
      # The folder lets one waiter at a time clear a dead holder's lock.
      [ "$(readlink "$path")" != "$holder" ] || rm -f "$path"
      rmdir "$path.$holder"
    else
      [ -n "$told" ] || say "Waiting for process $holder, which holds $path"
      told=yes
      sleep 1
    fi
  done
  remove_at_exit "$path"
}

leftovers=()
remove_at_exit() {
  leftovers+=("$1")
  trap 'rm -rf "${leftovers[@]}"' EXIT
}

# digest FILE... prints one hash of the files' names and contents.
digest() {
  local file
  for file in "$@"; do
    echo "${file##*/}"
    cat "$file"
  done | git hash-object --stdin
}

# download MODULE@VERSION prints its folder in Go's module cache. It asks from a
# module of its own, whose go.sum has every hash that this repository pins.
download() (
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  cat go.sum scripts/*.sum >"$scratch/go.sum"
  cd "$scratch" && echo 'module download' >go.mod
  go mod download "$1" && echo "$(go env GOMODCACHE)/$1"
)

# nested_modules GO_MOD prints the path and version of each nested module in Terraform's GO_MOD.
nested_modules() { awk -v m=$upstream/ 'index($1, m) == 1 { print $1, $2 }' "$1"; }

# import_tree SOURCE TREE copies SOURCE to the new git repository TREE, and tags
# it "upstream". go.mod and go.sum are generated, so git does not track them.
import_tree() {
  local source=$1 tree=$2
  rm -rf "$tree.partial"
  mkdir -p "$tree.partial"
  tar -C "$source" --exclude=.git -cf - . | tar -C "$tree.partial" -xf -
  chmod -R u+w "$tree.partial"
  tree_git "$tree.partial" init --quiet --template= --initial-branch=patches
  tree_git "$tree.partial" config --unset core.worktree || true
  mkdir -p "$tree.partial/.git/info"
  printf '/go.mod\n/go.sum\n' >"$tree.partial/.git/info/exclude"
  cp "$source/go.mod" "$tree.partial/.git/upstream.mod"
  cp "$source/go.sum" "$tree.partial/.git/upstream.sum"
  tree_git "$tree.partial" add --force -- . ':!go.mod' ':!go.sum'
  tree_git "$tree.partial" commit --quiet --message "Terraform $(cat "$source/version/VERSION")"
  tree_git "$tree.partial" tag upstream
  mv "$tree.partial" "$tree"
}

# release_tree TREE makes TREE from Terraform $version, unless it is there.
release_tree() {
  local source
  [ ! -d "$1" ] || return 0
  grep -qF "$upstream v$version h1:" go.sum scripts/terraform.sum ||
    say "Terraform $version is not a release that s3ha is tested on."
  source=$(download "$upstream@v$version") ||
    fail "Could not get Terraform $version. Check TERRAFORM_VERSION, and that Go can download modules."
  import_tree "$source" "$1"
}

# apply_patches TREE NEXT_STEP PATCH... resets TREE to upstream and commits each
# patch. A patch that fails leaves `git am` stopped there.
apply_patches() {
  local tree=$1 next_step=$2 patch output
  shift 2
  rm -rf "$tree/.git/rebase-apply" "$tree/.git/rebase-merge"
  tree_git "$tree" checkout --quiet --force -B patches upstream
  tree_git "$tree" clean --quiet --force -d
  output=$(tree_git "$tree" am --quiet --whitespace=nowarn "$@" 2>&1) && return
  patch=$(cat "$tree/.git/rebase-apply/next" 2>/dev/null) || fail "$output"
  patch=${!patch}
  [[ $patch != "$root"/patches/speed-ups/* ]] ||
    next_step+=$'\nIt is only a speed-up. To go on without the speed-ups, run the same command with SPEED_UPS=off.'
  fail "${patch#"$root"/} does not apply to Terraform $(cat "$tree/version/VERSION"):" \
    "$(sed -n 's/^error: /  /p' <<<"$output")" "$next_step"
}

# restore_module TREE gives TREE upstream's go.mod and go.sum, less the nested
# modules whose folders it lacks.
restore_module() {
  local tree=$1 path placeholder edits=()
  cat "$tree/.git/upstream.mod" >"$tree/go.mod"
  cat "$tree/.git/upstream.sum" >"$tree/go.sum"
  while read -r path placeholder; do
    [ -f "$tree/${path#"$upstream"/}/go.mod" ] ||
      edits+=("-droprequire=$path" "-dropreplace=$path" "-exclude=$path@$placeholder")
  done < <(nested_modules "$tree/.git/upstream.mod")
  [ ${#edits[@]} -eq 0 ] || go mod edit "${edits[@]}" "$tree/go.mod"
}

# go_version GO_MOD... prints the highest Go version that the files ask for.
go_version() { awk '$1 == "go" { print $2 }' "$@" | sort -V | tail -n 1; }

# add_module TREE links this module's folders into TREE/s3ha, which their import
# paths name. They build as part of Terraform, with its go.mod and go.sum, so our
# go.mod can neither add a dependency to the binary nor raise one.
add_module() {
  local tree=$1 folder theirs language
  restore_module "$tree"
  # Our code needs our version of the language. The runtime keeps the defaults of theirs.
  theirs=$(go_version "$tree/go.mod")
  language=$(go_version "$tree/go.mod" go.mod)
  [ "$language" = "$theirs" ] || go mod edit "-go=$language" "-godebug=default=go$(cut -d. -f1,2 <<<"$theirs")" "$tree/go.mod"
  [ "$(cat "$tree/version/VERSION")" != "$pinned" ] || check_versions "$tree/.git/upstream.mod" go.mod
  rm -rf "$tree/s3ha"
  mkdir "$tree/s3ha"
  echo '*' >"$tree/s3ha/.gitignore"
  for folder in "$root"/*/; do
    ln -s "${folder%/}" "$tree/s3ha/"
  done
  (cd "$tree" && go list -mod=readonly -deps . >/dev/null) ||
    fail "Go could not load the binary's packages. Outside its tests, s3ha may import only modules that Terraform's go.mod lists."
}

# differing_versions THEIRS OURS prints each module that the two go.mod files
# require at different versions, then their version, then ours.
differing_versions() {
  awk -v nested=$upstream/ '
    $1 == "require" { $1 = ""; $0 = $0 }
    $2 !~ /^v[0-9]/ || index($1, nested) == 1 { next }
    FILENAME == ARGV[1] { theirs[$1] = $2; next }
    $1 in theirs && theirs[$1] != $2 { print $1, theirs[$1], $2 }' "$1" "$2"
}

# check_versions THEIRS OURS fails if any version differs, because the unit tests
# would then run on other code than the binary has.
check_versions() {
  local differing
  differing=$(differing_versions "$1" "$2" | awk '{ print "  " $1, $3 ", where Terraform has", $2 }')
  [ -z "$differing" ] ||
    fail "go.mod changes versions that Terraform pins:" "$differing" \
      "Use Terraform's versions. 'go mod graph' shows which dependency asks for a newer one: choose an older release of it."
}

# series sets patches to the absolute paths of the series, in order.
series() {
  local group patch
  patches=()
  for group in "${groups[@]}"; do
    for patch in "$root/patches/$group"/0*.patch; do
      [ ! -f "$patch" ] || patches+=("$patch")
    done
  done
  patches+=("$root"/patches/wiring/9999-*.patch)
}

# patched_tree TREE PATCH... applies the patches to TREE, unless it has them.
patched_tree() {
  local tree=$1 inputs
  shift
  inputs=$(digest scripts/lib.sh "$@")
  [ "$(cat "$tree/.git/inputs" 2>/dev/null)" != "$inputs" ] || return 0
  rm -f "$tree/.git/inputs"
  apply_patches "$tree" "To mend it, run: make patches-edit TERRAFORM_VERSION=$(cat "$tree/version/VERSION")${variant:+ SPEED_UPS=off}" "$@"
  echo "$inputs" >"$tree/.git/inputs"
}

# replace_file PROGRAM TARGET copies by rename, so a running TARGET is not disturbed.
replace_file() {
  remove_at_exit "$2.$$"
  cp "$1" "$2.$$"
  chmod 755 "$2.$$"
  mv -f "$2.$$" "$2"
}

sha256() {
  if command -v sha256sum >/dev/null; then
    sha256sum "$@"
  else
    shasum -a 256 "$@"
  fi
}
