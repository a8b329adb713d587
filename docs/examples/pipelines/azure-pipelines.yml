trigger:
  batch: "true"
  branches:
    include: [main]

pool:
  vmImage: ubuntu-latest

variables:
  S3HA_REPOSITORY: https://git.example.com/REPLACE-ME/s3ha.git
  S3HA_COMMIT: REPLACE-WITH-A-FULL-COMMIT-ID
  S3HA_PREFIX: $(Pipeline.Workspace)/s3ha

# Add your AWS credentials to the steps Plan and Apply.
steps:
  - task: Cache@2
    inputs:
      key: 's3ha | "$(Agent.OS)" | "$(Agent.OSArchitecture)" | "$(S3HA_COMMIT)"'
      path: $(S3HA_PREFIX)
      cacheHitVar: S3HA_CACHED
  - task: GoTool@0
    condition: and(succeeded(), ne(variables.S3HA_CACHED, 'true'))
    inputs:
      version: 1.26.8
  - displayName: Set up s3ha
    bash: |
      set -e
      ci/s3ha-ci.sh install "$S3HA_PREFIX"
      echo "##vso[task.prependpath]$S3HA_PREFIX/bin"

  - displayName: Plan
    bash: exec ../ci/s3ha-ci.sh plan
    workingDirectory: infra
  - displayName: Apply
    condition: and(succeeded(), eq(variables['Build.SourceBranch'], 'refs/heads/main'))
    bash: exec ../ci/s3ha-ci.sh apply
    workingDirectory: infra

  # State that could not be saved. It holds secrets, so keep the project private.
  - task: CopyFiles@2
    condition: or(failed(), canceled())
    inputs:
      SourceFolder: infra
      Contents: errored*.tfstate
      TargetFolder: $(Build.ArtifactStagingDirectory)
  - publish: $(Build.ArtifactStagingDirectory)
    condition: or(failed(), canceled())
    artifact: unsaved-state-$(System.JobAttempt)
