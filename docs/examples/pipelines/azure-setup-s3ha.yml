# Puts s3ha on PATH as terraform. Keep this file beside azure-pipelines.yml.
steps:
  - bash: |
      set -e
      if [ -n "$S3HA_URL" ]; then
        rm -rf .s3ha && mkdir -p .s3ha/bin
        curl -fsSL --retry 3 -o .s3ha/archive "$S3HA_URL"
        echo "$(echo "$S3HA_SHA256" | grep -Eio '[0-9a-f]{64}')  .s3ha/archive" | sha256sum -c -
        tar -xzf .s3ha/archive -C .s3ha/bin terraform
      else
        ci/s3ha-ci.sh install .s3ha
      fi
      echo "##vso[task.prependpath]$PWD/.s3ha/bin"
    displayName: Set up s3ha
