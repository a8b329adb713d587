name: Set up s3ha
description: Puts s3ha on PATH as terraform, from a published archive. With no URL it builds a commit, which needs ci/s3ha-ci.sh.

inputs:
  url:
    description: The URL of a .tar.gz archive of s3ha for the runner's platform
  sha256:
    description: The archive's SHA-256 checksum
  repository:
    description: With no URL, the git URL of s3ha
  commit:
    description: With no URL, the full ID of the commit to build

runs:
  using: composite
  steps:
    # Restoring and saving are separate steps, so that a build is kept even if the job fails later.
    - id: cache
      if: inputs.url == ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/s3ha
        key: s3ha-${{ runner.os }}-${{ runner.arch }}-${{ inputs.commit }}
    - if: inputs.url == '' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/setup-go@v6
      with:
        go-version: "1.26"
        check-latest: true
        cache: false
    - shell: bash
      env:
        S3HA_URL: ${{ inputs.url }}
        S3HA_SHA256: ${{ inputs.sha256 }}
        S3HA_REPOSITORY: ${{ inputs.repository }}
        S3HA_COMMIT: ${{ inputs.commit }}
      run: |
        if [ -n "$S3HA_URL" ]; then
          mkdir -p "$RUNNER_TEMP/s3ha/bin"
          cd "$RUNNER_TEMP/s3ha"
          curl -fsSL --retry 3 -o archive "$S3HA_URL"
          echo "$(echo "$S3HA_SHA256" | grep -Eio '[0-9a-f]{64}')  archive" | sha256sum -c -
          tar -xzf archive -C bin terraform
        else
          ci/s3ha-ci.sh install "$RUNNER_TEMP/s3ha"
        fi
        echo "$RUNNER_TEMP/s3ha/bin" >>"$GITHUB_PATH"
    - if: inputs.url == '' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/s3ha
        key: ${{ steps.cache.outputs.cache-primary-key }}
