locals {
  buckets = read_terragrunt_config(find_in_parent_folders("buckets.hcl"))
}

# Leave --backend-bootstrap and --dependency-fetch-output-from-state off: they know only the primary.
remote_state {
  backend = "s3"
  config  = merge(local.buckets.locals.backend, { key = "${path_relative_to_include()}/terraform.tfstate" })

  generate = {
    path      = "backend.tf"
    if_exists = "overwrite_terragrunt"
  }
}
