# To retry, choose "Run new": an apply that has begun leaves its plan stale.
# Add your AWS credentials to the steps that run terraform. The artifacts hold secrets, so keep the project private.
trigger:
  batch: "true"
  branches:
    include: [main]

pool:
  vmImage: ubuntu-latest

variables:
  S3HA_URL: https://example.com/REPLACE-ME/s3ha_0.2.0_terraform_1.16.4-full_linux_amd64.tar.gz
  S3HA_SHA256: REPLACE-WITH-ITS-CHECKSUM
  TF_S3_LOCK_TTL: 60s
  TF_S3_ON_INTERRUPTED_CREATE: adopt
  TF_INPUT: "0"

jobs:
  - job: plan
    steps:
      - template: azure-setup-s3ha.yml
      - bash: terraform init
        workingDirectory: infra
      # The task passes one signal to its shell, so exec makes Terraform that process.
      - bash: exec terraform plan -lock-timeout=5m -out=tfplan
        workingDirectory: infra
      - task: CopyFiles@2
        inputs:
          SourceFolder: infra
          Contents: |
            tfplan
            .terraform.lock.hcl
          TargetFolder: $(Build.ArtifactStagingDirectory)
      - publish: $(Build.ArtifactStagingDirectory)
        condition: and(succeeded(), eq(variables['Build.SourceBranch'], 'refs/heads/main'))
        artifact: plan

  - job: apply
    dependsOn: plan
    condition: and(succeeded(), eq(variables['Build.SourceBranch'], 'refs/heads/main'))
    steps:
      - template: azure-setup-s3ha.yml
      - task: DownloadPipelineArtifact@2
        inputs:
          artifactName: plan
          targetPath: $(Build.SourcesDirectory)/infra
      - bash: terraform init -lockfile=readonly
        workingDirectory: infra
      - bash: exec terraform apply -lock-timeout=5m tfplan
        workingDirectory: infra
      # State that could not be saved.
      - task: CopyFiles@2
        condition: or(failed(), canceled())
        inputs:
          SourceFolder: infra
          Contents: errored*.tfstate
          TargetFolder: $(Build.ArtifactStagingDirectory)
      - publish: $(Build.ArtifactStagingDirectory)
        condition: or(failed(), canceled())
        artifact: unsaved-state-$(System.JobAttempt)
