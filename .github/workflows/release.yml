# Publishes the archives of a version tag. The steps are in scripts/release.sh.
name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # Each platform is a full compile, so each has a runner and a disk of its own.
    strategy:
      matrix:
        os: [linux, darwin, windows]
        arch: [amd64, arm64]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache: false
      - run: scripts/release.sh build "$GITHUB_REF_NAME"
        env:
          PLATFORMS: ${{ matrix.os }}/${{ matrix.arch }}
      - if: matrix.os == 'linux' && matrix.arch == 'amd64'
        run: scripts/release.sh check dist/s3ha_*_linux_amd64.tar.gz
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}-${{ matrix.arch }}
          path: dist/s3ha_*
          if-no-files-found: error
          overwrite: true

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - run: scripts/release.sh publish "$GITHUB_REF_NAME"
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
