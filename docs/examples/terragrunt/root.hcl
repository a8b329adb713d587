locals {
  buckets = read_terragrunt_config(find_in_parent_folders("buckets.hcl"))
}

remote_state {
  backend = "s3"
  config  = merge(local.buckets.locals.backend, { key = "${path_relative_to_include()}/terraform.tfstate" })

  generate = {
    path      = "backend.tf"
    if_exists = "overwrite_terragrunt"
  }

  # Terragrunt's own S3 client knows only the primary, so keep it from checking or creating the bucket.
  disable_init = true
}
