# The IAM policies for one stack's state, and one for the whole estate, as JSON. This module needs no provider.

variable "bucket_arns" {
  description = "The primary first, and then every replica."
  type        = list(string)
}

variable "key" {
  description = "The backend's key."
  type        = string
}

variable "workspace_key_prefix" {
  type    = string
  default = "env:"

  validation {
    condition     = var.workspace_key_prefix != ""
    error_message = "With no prefix, these policies would also match the keys of other stacks."
  }
}

variable "workspaces" {
  description = "The named workspaces to allow, which may be none. Unset, the policies allow any, and deny the keys of deeper stacks."
  type        = list(string)
  default     = null

  validation {
    condition     = var.workspaces == null ? true : alltrue([for name in var.workspaces : can(regex("^[^*?/]+$", name))])
    error_message = "List whole names, with no *, ? or /."
  }
}

variable "table" {
  description = "For replication_mode = \"s3\": the table's ARN in each region, and the backend's lock_id_prefix."
  type        = object({ arns = list(string), lock_id_prefix = string })
  default     = null
}

locals {
  workspace_keys = [for name in(var.workspaces == null ? ["*"] : var.workspaces) : "${var.workspace_key_prefix}/${name}/${var.key}"]
  keys           = concat([var.key], local.workspace_keys)
  states         = [for pair in setproduct(var.bucket_arns, local.keys) : join("/", pair)]
  journals       = formatlist("%s.journal", local.states)
  table_arns     = try(var.table.arns, [])
  lock_ids       = try([for key in local.keys : "${var.table.lock_id_prefix}/${key}"], [])
  digest_ids     = formatlist("%s-md5", local.lock_ids)

  # IAM's * crosses "/", so env:/*/app.tfstate also matches env:/prod/other/app.tfstate, which is another stack's.
  deeper_keys = var.workspaces == null ? ["${var.workspace_key_prefix}/*/*/${var.key}*"] : []

  # To prove that a write by stock Terraform follows the current state, s3ha reads the primary's versions.
  adopts = var.table == null && length(var.bucket_arns) > 1

  # Only "client" mode locks with files and sets copies aside.
  client_states = var.table == null ? local.states : []

  read = {
    # With no condition, because S3 answers 403 for a missing key to a caller that may not list.
    List = {
      Action   = ["s3:ListBucket"]
      Resource = var.bucket_arns
    }
    ReadState = {
      Action   = ["s3:GetObject"]
      Resource = local.states
    }
    # After a kill, the journal has what the last checkpoint lacks.
    ReadJournal = {
      Action   = ["s3:GetObject"]
      Resource = local.journals
    }
    ReadDigest = {
      Action    = ["dynamodb:GetItem"]
      Resource  = local.table_arns
      Condition = { "ForAllValues:StringLike" = { "dynamodb:LeadingKeys" = local.digest_ids } }
    }
    ListHistory = {
      Action    = ["s3:ListBucketVersions"]
      Resource  = local.adopts ? [var.bucket_arns[0]] : []
      Condition = { StringLike = { "s3:prefix" = local.keys } }
    }
    ReadHistory = {
      Action   = ["s3:GetObjectVersion"]
      Resource = local.adopts ? formatlist("%s/%s", var.bucket_arns[0], local.keys) : []
    }
    NoDeeperObjects = {
      Effect   = "Deny"
      Action   = ["s3:*"]
      Resource = [for pair in setproduct(var.bucket_arns, local.deeper_keys) : join("/", pair)]
    }
    NoDeeperHistory = {
      Effect    = "Deny"
      Action    = ["s3:ListBucketVersions"]
      Resource  = length(local.deeper_keys) > 0 ? var.bucket_arns : []
      Condition = { StringLike = { "s3:prefix" = local.deeper_keys } }
    }
    NoDeeperItems = {
      Effect    = "Deny"
      Action    = ["dynamodb:*"]
      Resource  = length(local.deeper_keys) > 0 ? local.table_arns : []
      Condition = { "ForAnyValue:StringLike" = { "dynamodb:LeadingKeys" = try(formatlist("%s/%s", var.table.lock_id_prefix, local.deeper_keys), []) } }
    }
  }

  plan = merge(local.read, {
    LockFile = {
      Action   = ["s3:GetObject", "s3:PutObject", "s3:PutObjectTagging", "s3:DeleteObject"]
      Resource = formatlist("%s.tflock", local.client_states)
    }
    LockItem = {
      Action    = ["dynamodb:GetItem", "dynamodb:PutItem", "dynamodb:DeleteItem"]
      Resource  = local.table_arns
      Condition = { "ForAllValues:StringLike" = { "dynamodb:LeadingKeys" = local.lock_ids } }
    }
  })

  apply = merge(local.plan, {
    WriteState = {
      Action   = ["s3:PutObject", "s3:PutObjectTagging"]
      Resource = local.states
    }
    WriteJournal = {
      Action   = ["s3:PutObject", "s3:PutObjectTagging", "s3:DeleteObject"]
      Resource = local.journals
    }
    WriteDigest = {
      Action    = ["dynamodb:PutItem", "dynamodb:DeleteItem"]
      Resource  = local.table_arns
      Condition = { "ForAllValues:StringLike" = { "dynamodb:LeadingKeys" = local.digest_ids } }
    }
    SetAside = {
      Action   = ["s3:PutObject", "s3:PutObjectTagging"]
      Resource = formatlist("%s.aside.*", local.client_states)
    }
    DeleteWorkspace = {
      Action   = ["s3:DeleteObject"]
      Resource = [for pair in setproduct(var.bucket_arns, local.workspace_keys) : join("/", pair)]
    }
    ListHistory = {
      Action    = ["s3:ListBucketVersions"]
      Resource  = var.bucket_arns
      Condition = { StringLike = { "s3:prefix" = concat(local.keys, formatlist("%s.check.*", local.keys)) } }
    }
    ReadHistory = {
      Action   = ["s3:GetObjectVersion"]
      Resource = local.states
    }
    CheckObjects = {
      Action   = ["s3:GetObject", "s3:GetObjectVersion", "s3:PutObject", "s3:PutObjectTagging", "s3:DeleteObject"]
      Resource = formatlist("%s.check.*", local.states)
    }
    CheckBuckets = {
      Action   = ["s3:GetBucketVersioning", "s3:GetLifecycleConfiguration", "s3:GetReplicationConfiguration", "s3:GetBucketObjectLockConfiguration"]
      Resource = var.bucket_arns
    }
    CheckItems = {
      Action    = ["dynamodb:GetItem", "dynamodb:PutItem", "dynamodb:DeleteItem"]
      Resource  = local.table_arns
      Condition = { "ForAllValues:StringLike" = { "dynamodb:LeadingKeys" = formatlist("%s.check.*", local.lock_ids) } }
    }
    CheckTable = {
      Action   = ["dynamodb:DescribeTable"]
      Resource = local.table_arns
    }
  })

  # For "state status -all" and "state sync -all". A state is known by its content, so any key may be one.
  estate = {
    List = local.read.List
    ReadAndWrite = {
      Action   = ["s3:GetObject", "s3:PutObject", "s3:PutObjectTagging"]
      Resource = formatlist("%s/*", var.bucket_arns)
    }
    DeleteLocksAndJournals = {
      Action   = ["s3:DeleteObject"]
      Resource = concat(formatlist("%s/*.tflock", var.bucket_arns), formatlist("%s/*.journal", var.bucket_arns))
    }
    ListHistory = {
      Action   = ["s3:ListBucketVersions"]
      Resource = local.adopts ? [var.bucket_arns[0]] : []
    }
    ReadHistory = {
      Action   = ["s3:GetObjectVersion"]
      Resource = local.adopts ? ["${var.bucket_arns[0]}/*"] : []
    }
    Items = {
      Action    = ["dynamodb:GetItem", "dynamodb:PutItem", "dynamodb:DeleteItem"]
      Resource  = local.table_arns
      Condition = { "ForAllValues:StringLike" = { "dynamodb:LeadingKeys" = try(["${var.table.lock_id_prefix}/*"], []) } }
    }
  }
}

output "json" {
  description = "A policy for each of read, plan, apply and estate."
  value = {
    for role, statements in { read = local.read, plan = local.plan, apply = local.apply, estate = local.estate } : role => jsonencode({
      Version = "2012-10-17"
      Statement = [
        for sid, statement in statements : merge({ Sid = sid, Effect = "Allow" }, statement)
        if length(statement.Resource) > 0
      ]
    })
  }
}
