name: Set up s3ha
description: Puts s3ha on PATH as terraform, and builds it once for each commit and platform. Needs ci/s3ha-ci.sh.

inputs:
  repository:
    description: The git URL of s3ha
    required: true
  commit:
    description: The full ID of the commit to build
    required: true

runs:
  using: composite
  steps:
    # Restoring and saving are separate steps, so that the build is kept even if the job fails later.
    - id: cache
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/s3ha
        key: s3ha-${{ runner.os }}-${{ runner.arch }}-${{ inputs.commit }}
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/setup-go@v6
      with:
        go-version: "1.26"
        check-latest: true
        cache: false
    - shell: bash
      env:
        S3HA_REPOSITORY: ${{ inputs.repository }}
        S3HA_COMMIT: ${{ inputs.commit }}
      run: |
        ci/s3ha-ci.sh install "$RUNNER_TEMP/s3ha"
        echo "$RUNNER_TEMP/s3ha/bin" >>"$GITHUB_PATH"
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/s3ha
        key: ${{ steps.cache.outputs.cache-primary-key }}
