#!/usr/bin/env bash
# Assembles a full Terraform source tree in FOLDER, for the test of TERRAFORM_SRC.
#
# The published release lacks its nested modules. internal/legacy and each BACKEND
# are taken from the older commit that scripts/nested.sum pins. Every other backend
# is a stand-in that hands out the in-memory backend.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/lib.sh

[ $# -ge 1 ] || fail "usage: scripts/source-tree.sh FOLDER [BACKEND...]"
tree=$(absolute "$1")
[ ! -e "$tree" ] || fail "$1 exists. Name a new folder."
shift

# copy_module MODULE@VERSION FOLDER
copy_module() {
  local source
  source=$(download "$1") || fail "Could not get $1."
  mkdir -p "$2"
  cp -R "$source/." "$2"
  chmod -R u+w "$2"
}

# adapt FOLDER fits an older backend to today's interfaces. Six of its methods return
# an error where Terraform now wants diagnostics, so they are renamed and wrapped.
adapt() {
  local folder=$1 file client
  rm "$folder"/*_test.go
  client=$(sed -n 's/^func (c \*\(.*\)) Put(.*/\1/p' "$folder/client.go")
  for file in "$folder/backend_state.go" "$folder/client.go"; do
    sed -E -e 's/([ .])(Workspaces|StateMgr|DeleteWorkspace)\(/\1old\2(/' \
      -e 's/([ .])(Get\(\)|Delete\(\)|Put\(data )/\1old\2/' "$file" >"$file.new"
    mv "$file.new" "$file"
  done
  cat >"$folder/adapter.go" <<EOF
package ${folder##*/}

import (
	"$upstream/internal/states/remote"
	"$upstream/internal/states/statemgr"
	"$upstream/internal/tfdiags"
)

func asDiagnostics(err error) tfdiags.Diagnostics { return tfdiags.Diagnostics{}.Append(err) }

func withDiagnostics[T any](result T, err error) (T, tfdiags.Diagnostics) { return result, asDiagnostics(err) }

func (b *Backend) Workspaces() ([]string, tfdiags.Diagnostics) { return withDiagnostics(b.oldWorkspaces()) }
func (b *Backend) StateMgr(name string) (statemgr.Full, tfdiags.Diagnostics) { return withDiagnostics(b.oldStateMgr(name)) }
func (b *Backend) DeleteWorkspace(name string, force bool) tfdiags.Diagnostics { return asDiagnostics(b.oldDeleteWorkspace(name, force)) }

func (c *$client) Get() (*remote.Payload, tfdiags.Diagnostics) { return withDiagnostics(c.oldGet()) }
func (c *$client) Put(data []byte) tfdiags.Diagnostics { return asDiagnostics(c.oldPut(data)) }
func (c *$client) Delete() tfdiags.Diagnostics { return asDiagnostics(c.oldDelete()) }
EOF
}

# stand_in MODULE FOLDER
stand_in() {
  mkdir -p "$2"
  printf 'module %s\n\ngo 1.24\n' "$1" >"$2/go.mod"
  printf 'package %s\nimport "%s"\nvar New = inmem.New\n' "${1##*/}" "$upstream/internal/backend/remote-state/inmem" >"$2/backend.go"
}

commit=$(awk '{ print $2; exit }' scripts/nested.sum)
for backend in "$@"; do
  grep -qF "/remote-state/$backend $commit " scripts/nested.sum || fail "scripts/nested.sum pins no backend '$backend'."
done

copy_module "$upstream@v$version" "$tree"
while read -r path _; do
  folder=$tree/${path#"$upstream"/}
  if [ "$path" = "$upstream/internal/legacy" ]; then
    copy_module "$path@$commit" "$folder"
  elif [[ " $* " == *" ${path##*/} "* ]]; then
    copy_module "$path@$commit" "$folder"
    adapt "$folder"
  else
    stand_in "$path" "$folder"
  fi
done < <(nested_modules "$tree/go.mod")
