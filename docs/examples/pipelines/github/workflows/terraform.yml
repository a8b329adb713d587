# To retry, choose "Re-run all jobs": an apply that has begun leaves its plan stale.
name: Terraform

on:
  pull_request:
  push:
    branches: [main]

env:
  S3HA_URL: https://example.com/REPLACE-ME/s3ha_0.2.0_terraform_1.16.4-full_linux_amd64.tar.gz
  S3HA_SHA256: REPLACE-WITH-ITS-CHECKSUM
  TF_S3_LOCK_TTL: 60s
  TF_S3_ON_INTERRUPTED_CREATE: adopt
  TF_INPUT: "0"
  TF_S3_FAILOVER: ${{ vars.TF_S3_FAILOVER }}

permissions:
  contents: read
  id-token: write

concurrency:
  group: terraform-${{ github.ref }}
  cancel-in-progress: false

defaults:
  run:
    shell: bash
    working-directory: infra

jobs:
  plan:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/setup-s3ha
        with:
          url: ${{ env.S3HA_URL }}
          sha256: ${{ env.S3HA_SHA256 }}
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          aws-region: ${{ vars.AWS_REGION }}
          role-to-assume: ${{ vars.PLAN_ROLE_ARN }}
      - run: terraform init
      # The runner signals only a step's first process, so exec makes Terraform that process.
      - run: exec terraform plan -lock-timeout=5m -out=tfplan
      # A plan holds secrets, and whoever can read the repository can download artifacts.
      # In a public repository, move the apply step to this job instead.
      - if: github.event_name == 'push' && github.event.repository.private
        uses: actions/upload-artifact@v4
        with:
          name: plan
          path: |
            infra/tfplan
            infra/.terraform.lock.hcl
          include-hidden-files: true
          overwrite: true
          retention-days: 1

  apply:
    if: github.event_name == 'push'
    needs: plan
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/setup-s3ha
        with:
          url: ${{ env.S3HA_URL }}
          sha256: ${{ env.S3HA_SHA256 }}
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          aws-region: ${{ vars.AWS_REGION }}
          role-to-assume: ${{ vars.APPLY_ROLE_ARN }}
      - uses: actions/download-artifact@v5
        with:
          name: plan
          path: infra
      - run: terraform init -lockfile=readonly
      - run: exec terraform apply -lock-timeout=5m tfplan
      - name: Keep any state that could not be saved
        if: (failure() || cancelled()) && github.event.repository.private
        uses: actions/upload-artifact@v4
        with:
          name: unsaved-state-${{ github.run_attempt }}
          path: infra/errored*.tfstate
          if-no-files-found: ignore
          retention-days: 7
