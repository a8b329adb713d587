#!/usr/bin/env bash
# Installs or finds the pinned programs of each GROUP and prints their folder.
#
#   S3HA_TOOLS_BIN  a folder that already holds the programs: checked, never changed
#   S3HA_TOOLS      where to install them otherwise (default: ~/.cache/s3ha/tools)
set -euo pipefail

usage="usage: scripts/tools.sh GROUP...   (groups: interop, lint, aws-provider)"

fail() {
  printf 'tools.sh: %s\n' "$@" >&2
  exit 1
}

[ $# -gt 0 ] || fail "$usage"

specs=()
for group in "$@"; do
  case $group in
    interop) specs+=(terraform=1.15.5 opentofu=1.11.5 seaweedfs=4.18 moto=5.1.22 terragrunt=1.0.6 jq=1.8.2) ;;
    lint) specs+=(golangci-lint=2.12.2 actionlint=1.7.12) ;;
    aws-provider) specs+=(terraform-provider-aws=6.46.0) ;;
    *) fail "unknown group '$group'" "$usage" ;;
  esac
done

# ask_version BIN PACKAGE prints what the package's program says about its version.
ask_version() {
  case $2 in
    terraform) CHECKPOINT_DISABLE=1 "$1/terraform" version ;;
    opentofu) "$1/tofu" version ;;
    seaweedfs) "$1/weed" version ;;
    moto) [ -x "$1/moto_server" ] && "$1/python3" -c 'from importlib.metadata import version; print(version("moto"))' ;;
    terraform-provider-aws) ls "$1"/../plugins/*/hashicorp/aws ;;
    *) "$1/$2" --version ;;
  esac
}

# present BIN PACKAGE=VERSION succeeds if BIN holds that version. A conda
# environment has a record of it; in any other folder the program is asked.
present() {
  local name=${2%=*} version=${2#*=} said
  compgen -G "$1/../conda-meta/$name-$version-*.json" >/dev/null && return
  said=$(ask_version "$1" "$name" 2>/dev/null) || return
  [[ $said =~ (^|[^0-9.])"$version"($|[^0-9.]) ]]
}

# find_missing BIN sets missing to the specs that BIN lacks.
find_missing() {
  missing=()
  for spec in "${specs[@]}"; do
    present "$1" "$spec" || missing+=("$spec")
  done
}

if [ -n "${S3HA_TOOLS_BIN:-}" ]; then
  find_missing "$S3HA_TOOLS_BIN"
  [ ${#missing[@]} -eq 0 ] ||
    fail "S3HA_TOOLS_BIN ($S3HA_TOOLS_BIN) lacks ${missing[*]}" \
      "put those versions there, or unset S3HA_TOOLS_BIN to have them installed"
  cd "$S3HA_TOOLS_BIN" && pwd
  exit
fi

prefix=${S3HA_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/s3ha/tools}
[[ $prefix == /* ]] || prefix=$PWD/$prefix
find_missing "$prefix/bin"
if [ ${#missing[@]} -gt 0 ]; then
  command -v micromamba >/dev/null ||
    fail "micromamba is not on PATH, and is needed to install ${missing[*]} from conda-forge" \
      "install micromamba, or set S3HA_TOOLS_BIN to a folder that holds those versions"
  verb=create
  [ -d "$prefix/conda-meta" ] && verb=install
  echo "tools.sh: installing ${missing[*]} in $prefix" >&2
  mkdir -p "$(dirname "$prefix")"
  micromamba "$verb" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${missing[@]}" >&2
  # The AWS provider goes to plugins/, so by itself it leaves no bin/.
  mkdir -p "$prefix/bin"
  find_missing "$prefix/bin"
  [ ${#missing[@]} -eq 0 ] || fail "$prefix still lacks ${missing[*]}; remove that folder and try again"
fi
echo "$prefix/bin"
