#!/usr/bin/env bash
# Runs the tests that need the pinned programs. Working folders and saved plans pass
# only between equal releases, so s3ha is also built on stock Terraform's.
set -euo pipefail
cd "$(dirname "$0")/.."

S3HA_TOOLS_BIN=$(scripts/tools.sh interop)
S3HA_STOCK=$S3HA_TOOLS_BIN/terraform
release=$(CHECKPOINT_DISABLE=1 "$S3HA_STOCK" version -json | "$S3HA_TOOLS_BIN/jq" -r .terraform_version)
S3HA_SAME_RELEASE=$PWD/bin/terraform-$release
TERRAFORM_SRC='' TERRAFORM_VERSION=$release scripts/build.sh "$S3HA_SAME_RELEASE"
export S3HA_TOOLS_BIN S3HA_STOCK S3HA_SAME_RELEASE

set -x
go test -count=1 -timeout=60m -tags interop ./testing/conformance ./testing/interop ./testing/differential
go test -count=1 -timeout=60m -tags interop ./testing/kills -run Stock
