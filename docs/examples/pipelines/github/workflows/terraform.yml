name: Terraform

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read
  id-token: write

concurrency:
  group: terraform-${{ github.ref }}
  cancel-in-progress: false

jobs:
  terraform:
    runs-on: ubuntu-latest
    defaults:
      run:
        shell: bash
        working-directory: infra
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/setup-s3ha
        with:
          repository: https://git.example.com/REPLACE-ME/s3ha.git
          commit: REPLACE-WITH-A-FULL-COMMIT-ID

      # This step asks one region's STS. Point the variable at another region if that one is out.
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          aws-region: ${{ vars.AWS_REGION }}
          role-to-assume: ${{ github.event_name == 'push' && vars.APPLY_ROLE_ARN || vars.PLAN_ROLE_ARN }}

      # The runner signals only a step's first process, so exec makes Terraform that process.
      - name: Plan
        run: exec ../ci/s3ha-ci.sh plan
        env:
          TF_S3_FAILOVER: ${{ vars.TF_S3_FAILOVER }}
      - name: Apply
        if: github.event_name == 'push'
        run: exec ../ci/s3ha-ci.sh apply
        env:
          TF_S3_FAILOVER: ${{ vars.TF_S3_FAILOVER }}

      # These files hold the state's secrets, and whoever can read the repository can download artifacts.
      - name: Keep any state that could not be saved
        if: (failure() || cancelled()) && github.event.repository.visibility == 'private'
        uses: actions/upload-artifact@v4
        with:
          name: unsaved-state-${{ github.run_attempt }}
          path: infra/errored*.tfstate
          if-no-files-found: ignore
          retention-days: 7
