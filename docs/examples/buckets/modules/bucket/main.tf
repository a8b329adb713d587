# One private, versioned state bucket.

terraform {
  required_providers {
    aws = { source = "hashicorp/aws", version = ">= 6.0" }
  }
}

variable "name" {
  type = string
}

variable "region" {
  type = string
}

variable "history_days" {
  description = "How long a finished version can be restored after it was replaced or deleted."
  type        = number
  default     = 365
}

variable "checkpoint_days" {
  description = "The same for a checkpoint."
  type        = number
  default     = 7
}

resource "aws_s3_bucket" "this" {
  region = var.region
  bucket = var.name

  lifecycle {
    prevent_destroy = true
  }
}

resource "aws_s3_bucket_public_access_block" "this" {
  region                  = var.region
  bucket                  = aws_s3_bucket.this.id
  block_public_acls       = true
  block_public_policy     = true
  ignore_public_acls      = true
  restrict_public_buckets = true
}

resource "aws_s3_bucket_versioning" "this" {
  region = var.region
  bucket = aws_s3_bucket.this.id

  versioning_configuration {
    status = "Enabled"
  }
}

# Expire only noncurrent versions. After a kill, the current state is itself a checkpoint, and needs its journal.
resource "aws_s3_bucket_lifecycle_configuration" "this" {
  region = var.region
  bucket = aws_s3_bucket_versioning.this.bucket

  # A journal has this tag too, and leaves a version with each write.
  rule {
    id     = "checkpoints"
    status = "Enabled"
    filter {
      tag {
        key   = "s3ha-checkpoint"
        value = "true"
      }
    }
    noncurrent_version_expiration {
      noncurrent_days = var.checkpoint_days
    }
  }

  # Each renewal of a lease is a version of the lock file.
  rule {
    id     = "locks"
    status = "Enabled"
    filter {
      tag {
        key   = "terraform"
        value = "lock"
      }
    }
    noncurrent_version_expiration {
      noncurrent_days = 1
    }
  }

  rule {
    id     = "history"
    status = "Enabled"
    filter {}
    noncurrent_version_expiration {
      noncurrent_days = var.history_days
    }
    # Behind a proxy that limits sizes a state goes in parts, which a kill can leave.
    abort_incomplete_multipart_upload {
      days_after_initiation = 1
    }
  }
}

output "name" {
  description = "Known once versioning is on, which replication needs."
  value       = aws_s3_bucket_versioning.this.bucket
}

output "arn" {
  value = aws_s3_bucket.this.arn
}
