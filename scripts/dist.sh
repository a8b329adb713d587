#!/usr/bin/env bash
# Writes an archive to dist/ for each of PLATFORMS, and SHA256SUMS for all that are there.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/lib.sh

read -ra platforms <<<"${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64}"
known=$(go tool dist list)
for platform in "${platforms[@]}"; do
  [ "$platform" = host ] || grep -qxF "$platform" <<<"$known" ||
    fail "'$platform' in PLATFORMS is not a platform. Give OS/ARCH pairs, such as linux/arm64, or 'host'."
done

stage=$root/.build/dist
lock "$stage"
remove_at_exit "$stage"
mkdir -p dist
for platform in "${platforms[@]}"; do
  [ "$platform" != host ] || platform=$(go env GOHOSTOS)/$(go env GOHOSTARCH)
  program=terraform format=tar.gz
  [ "${platform%/*}" != windows ] || program=terraform.exe format=zip
  GOOS=${platform%/*} GOARCH=${platform#*/} scripts/build.sh ".build/dist/$program"
  [ -z "${TERRAFORM_SRC:-}" ] || version=$(cat "$TERRAFORM_SRC/version/VERSION")-full
  archive=s3ha_$(cat VERSION)_terraform_${version}${variant}_${platform%/*}_${platform#*/}.$format
  go run ./scripts/archive "$stage/$program" "$stage/$archive"
  mv "$stage/$archive" dist/
done

cd dist
sha256 s3ha_* | tee SHA256SUMS
