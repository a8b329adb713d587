# To retry, run a new pipeline: an apply that has begun leaves its plan stale.
variables:
  S3HA_URL: https://example.com/REPLACE-ME/s3ha_0.2.0_terraform_1.16.4-full_linux_amd64.tar.gz
  S3HA_SHA256: REPLACE-WITH-ITS-CHECKSUM
  TF_S3_LOCK_TTL: 60s
  TF_S3_ON_INTERRUPTED_CREATE: adopt
  TF_INPUT: "0"

workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

# Add your AWS credentials: the plan role's to one job, and the apply role's to the other.
default:
  image: buildpack-deps:stable-scm
  before_script:
    - |
      set -e
      if [ -n "$S3HA_URL" ]; then
        rm -rf .s3ha && mkdir -p .s3ha/bin
        curl -fsSL --retry 3 -o .s3ha/archive "$S3HA_URL"
        echo "$(echo "$S3HA_SHA256" | grep -Eio '[0-9a-f]{64}')  .s3ha/archive" | sha256sum -c -
        tar -xzf .s3ha/archive -C .s3ha/bin terraform
      else
        ci/s3ha-ci.sh install .s3ha
      fi
    - export PATH="$CI_PROJECT_DIR/.s3ha/bin:$PATH"
    - cd infra

plan:
  stage: build
  script:
    - terraform init
    - exec terraform plan -lock-timeout=5m -out=tfplan
  # A plan holds secrets, as does the state below.
  artifacts:
    access: developer
    expire_in: 1 day
    paths: [infra/tfplan, infra/.terraform.lock.hcl]

apply:
  stage: deploy
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  resource_group: terraform
  interruptible: false
  # A job that times out uploads nothing, so the script has a shorter limit of its own.
  timeout: 60m
  variables:
    RUNNER_SCRIPT_TIMEOUT: 45m
  script:
    - terraform init -lockfile=readonly
    - exec terraform apply -lock-timeout=5m tfplan
  # State that could not be saved.
  artifacts:
    when: on_failure
    access: developer
    expire_in: 7 days
    paths: [infra/errored*.tfstate]
