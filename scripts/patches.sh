#!/usr/bin/env bash
# Maintains the patch series.
#
#   edit   applies it as commits in EDIT_DIR
#   save   writes those commits back to patches/
#   check  verifies that it applies, is in saved form, and keeps to the rules of its groups
#
# A commit's trailer "Group: NAME" names its folder in patches/. Without one, it is wiring.
set -euo pipefail
cd "$(dirname "$0")/.."
# An edit on another release is a move to it, which takes the speed-ups along.
[ "${1:-}" != edit ] || SPEED_UPS=${SPEED_UPS:-on}
. scripts/lib.sh

budget=700 # upstream lines that the wiring changes, outside tests
edit_dir=${EDIT_DIR:-.build/edit}
edit_tree=$(absolute "${edit_dir%/}")
with_dir=${EDIT_DIR:+ EDIT_DIR=$EDIT_DIR}
series

# commits TREE prints the hash and the group of each commit of the series, in order.
commits() {
  tree_git "$1" log --reverse --format='%H %(trailers:key=Group,valueonly,separator=%x2C)' upstream..HEAD |
    sed 's/ $/ wiring/'
}

# last_commit TREE prints the hash of the commit that must be the last.
last_commit() {
  tree_git "$1" log --format='%H %s' upstream..HEAD | sed -n "s/^\([0-9a-f]*\) $last_subject\$/\1/p"
}

# export_patches TREE FOLDER writes TREE's commits to a folder for each group,
# with nothing that varies from one save to the next.
export_patches() {
  local tree=$1 folder=$2 last commit group previous='' number patch
  last=$(last_commit "$tree")
  while read -r commit group; do
    [ "$group" = "$previous" ] || number=0
    previous=$group number=$((number + 1))
    [ "$commit" != "$last" ] || group=wiring number=9999
    patch=$(tree_git "$tree" format-patch --zero-commit --no-signature --no-numbered --no-renames \
      --output-directory "$folder/$group" --start-number "$number" -1 "$commit")
    {
      head -n 1 "$patch"
      printf '%s\n' 'From: s3ha <s3ha@example.invalid>' 'Date: Thu, 1 Jan 1970 00:00:00 +0000'
      sed -n '/^Subject: /,$p' "$patch"
    } >"$patch.new"
    mv "$patch.new" "$patch"
  done < <(commits "$tree")
}

# rebase_edits EDITOR OPTION... rebases the edit folder by the list that EDITOR leaves.
rebase_edits() {
  GIT_EDITOR=true GIT_SEQUENCE_EDITOR=$1 tree_git "$edit_tree" rebase --quiet --interactive "${@:2}" upstream ||
    fail "Putting the commits in order met a conflict. Nothing was written." \
      "Resolve it in $edit_dir, run 'git rebase --continue' there, then: make patches-save$with_dir"
}

# order_commits folds each fixup into its patch, and then sorts the commits by group.
order_commits() {
  local list last commit group
  rebase_edits true --autosquash
  list=$(commits "$edit_tree")
  last=$(last_commit "$edit_tree")
  [[ $last =~ ^[0-9a-f]+$ ]] || fail "One commit in $edit_dir must have the subject '$last_subject'. Nothing was written."
  while read -r commit group; do
    grep -qxF -- "$group" <(printf '%s\n' "${groups[@]}") ||
      fail "Commit ${commit:0:12} has 'Group: $group'. Nothing was written." \
        "The groups of $edit_dir${variant:+, which was made with SPEED_UPS=off,} are: ${groups[*]}"
  done <<<"$list"
  {
    for group in "${groups[@]}"; do
      awk -v group="$group" -v last="$last" '$2 == group && $1 != last { print "pick", $1 }' <<<"$list"
    done
    echo "pick $last"
  } >"$edit_tree/.git/order"
  rebase_edits 'cp .git/order'
}

# settled TREE succeeds if TREE has no uncommitted change and no stopped am or rebase.
settled() {
  [ ! -d "$1/.git/rebase-apply" ] && [ ! -d "$1/.git/rebase-merge" ] && [ -z "$(tree_git "$1" status --porcelain)" ]
}

# mark_saved records that the edit folder and patches/ agree.
mark_saved() {
  series
  digest "${patches[@]}" >"$edit_tree/.git/series"
  tree_git "$edit_tree" tag --force saved >/dev/null
}

edit() {
  lock "$edit_tree"
  if [ -e "$edit_tree" ]; then
    [ -f "$edit_tree/.git/upstream.mod" ] ||
      fail "$edit_dir exists and is not an edit folder. Choose another with EDIT_DIR=FOLDER."
    settled "$edit_tree" && [ "$(tree_git "$edit_tree" rev-parse HEAD)" = "$(tree_git "$edit_tree" rev-parse saved 2>&1)" ] ||
      fail "$edit_dir has unsaved work. Run 'make patches-save$with_dir', or remove the folder to discard it."
    [ "$(cat "$edit_tree/version/VERSION")" = "$version" ] ||
      fail "$edit_dir holds another Terraform version. Remove it, or choose another folder with EDIT_DIR=FOLDER."
  fi
  release_tree "$edit_tree"
  echo "$speed_ups" >"$edit_tree/.git/speed-ups"
  digest "${patches[@]}" >"$edit_tree/.git/series"
  apply_patches "$edit_tree" "In $edit_dir, run 'git am --show-current-patch=diff | git apply --reject', make the changes
in the .rej files by hand and remove those files, then run 'git add -A' and 'git am --continue'.
When every patch is in, run: make patches-save$with_dir" "${patches[@]}"
  mark_saved
  add_module "$edit_tree"
  say "$edit_dir holds Terraform $version, with one commit for each patch." \
    "A new commit is wiring, unless its message ends with 'Group: fixes' or 'Group: speed-ups'." \
    "Commit there ('git commit --fixup=COMMIT' changes a patch), then run: make patches-save$with_dir"
}

save() {
  [ -f "$edit_tree/.git/series" ] || fail "$edit_dir is not an edit folder. Run: make patches-edit$with_dir"
  lock "$root/.build/patches"
  # The folder decides, not the variable: one that was made without the speed-ups leaves them as they are.
  use_speed_ups "$(cat "$edit_tree/.git/speed-ups" 2>/dev/null || echo on)"
  series
  settled "$edit_tree" ||
    fail "$edit_dir has uncommitted changes, or a rebase or am to finish. See: git -C $edit_dir status"
  [ "$(cat "$edit_tree/.git/series")" = "$(digest "${patches[@]}")" ] ||
    fail "patches/ has changed since $edit_dir was made, and saving would undo that. Nothing was written." \
      "Carry your commits over to a new folder:" \
      "  make patches-edit EDIT_DIR=$edit_dir-2${variant:+ SPEED_UPS=off}" \
      "  git -C $edit_dir-2 fetch --no-tags $edit_tree patches" \
      "  git -C $edit_dir-2 cherry-pick COMMIT...    # yours, from: git -C $edit_dir log --oneline saved.." \
      "  make patches-save EDIT_DIR=$edit_dir-2"

  order_commits
  local fresh=$root/.build/patches.$$ group summary=
  remove_at_exit "$fresh"
  export_patches "$edit_tree" "$fresh"
  rm -f "${patches[@]}"
  for group in "${groups[@]}"; do
    [ -d "$fresh/$group" ] || continue
    set -- "$fresh/$group"/*.patch
    mkdir -p "patches/$group"
    mv "$@" "patches/$group/"
    summary+="${summary:+,} $# in $group"
  done
  mark_saved
  say "Saved ${#patches[@]} patches:$summary.${variant:+ patches/speed-ups is as it was.}"
}

check() {
  local tree=$root/.build/check-$version$variant fresh=$root/.build/patches.$$ patch name lines total=0 importers=()
  for patch in patches/*.patch patches/*/*.patch; do
    case $patch in
      patches/fixes/0* | patches/wiring/0* | patches/wiring/9999-* | patches/speed-ups/0* | patches/upstream/*) ;;
      *) [ ! -e "$patch" ] || fail "$patch is in no group, so no build applies it. Add it as a commit: make patches-edit" ;;
    esac
  done
  lock "$tree"
  release_tree "$tree"
  patched_tree "$tree" "${patches[@]}"
  if [ "$version" = "$pinned" ]; then
    remove_at_exit "$fresh"
    export_patches "$tree" "$fresh"
    for patch in "${patches[@]}"; do
      cmp -s "$patch" "$fresh/${patch#"$root"/patches/}" ||
        fail "${patch#"$root"/} is not as a save on Terraform $pinned writes it. Run: make patches-edit patches-save${variant:+ SPEED_UPS=off}"
    done
  fi
  for patch in "${patches[@]}"; do
    name=${patch#"$root"/patches/}
    lines=$(tree_git "$tree" apply --numstat "$patch" | awk '$3 !~ /_test\.go$|\/testdata\// { n += $1 + $2 } END { print n + 0 }')
    printf '%5d  %s\n' "$lines" "$name"
    [[ $name != wiring/* ]] || total=$((total + lines))
    ! grep -q "^+.*\"$upstream/s3ha[/\"]" "$patch" || importers+=("$name")
  done
  printf '%5d  lines of wiring added or removed outside tests, of a budget of %d\n' "$total" "$budget"
  [ "$total" -le "$budget" ] || fail "The wiring is over its budget. Move logic from the patches into this module."
  [ ${#importers[@]} -eq 1 ] && [[ ${importers[0]} == wiring/* ]] ||
    fail "One patch of the wiring may import s3ha, and no other patch. These do:" "${importers[@]:-none}"
  echo "Only ${importers[0]} imports s3ha."
  echo "The series applies to Terraform $version${variant:+, without the speed-ups}."
}

case ${1:-} in
  edit | save | check) "$1" ;;
  *) fail "usage: scripts/patches.sh edit|save|check" ;;
esac
