package backend

import (
	"errors"
	"fmt"

	"github.com/hashicorp/terraform/internal/tfdiags"
	"github.com/hashicorp/terraform/s3ha/backend/internal/config"
	"github.com/hashicorp/terraform/s3ha/backend/internal/connect"
	"github.com/hashicorp/terraform/s3ha/internal/message"
	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// Terraform shows which terraform_remote_state has failed only for a diagnostic
// that points into its block. A configuration may have dozens, and in an outage
// the one that matters is the one without replicas.

// locateReadError leaves an error that is no outage as it is.
func locateReadError(s *config.Settings, err error) error {
	if !errors.Is(err, storage.ErrUnreachable) && !errors.Is(err, remotestate.ErrNoQuorum) {
		return err
	}
	located := tfdiags.WholeContainingBody(tfdiags.Error, "The remote state cannot be reached", message.Order(err.Error()+lacking(s)))
	return tfdiags.Diagnostics{located}.Err()
}

// locateOpenErrors does the same for an outage that stops the credentials.
func locateOpenErrors(s *config.Settings, diags tfdiags.Diagnostics) (located tfdiags.Diagnostics) {
	for _, d := range diags {
		if about := d.Description(); about.Summary == connect.STSUnreachable || about.Summary == connect.DrillStopsCredentials {
			d = tfdiags.WholeContainingBody(d.Severity(), about.Summary, message.Order(about.Detail+lacking(s)))
		}
		located = located.Append(d)
	}
	return located
}

func lacking(s *config.Settings) string {
	if len(s.Sites) > 1 {
		return ""
	}
	primary := s.Sites[0]
	return fmt.Sprintf("\n\nThis terraform_remote_state has no replicas, so it can read only the bucket %q in %s. "+
		"If that stack is replicated, give the data source's config the same replica_buckets. "+
		"Or leave that argument out, and list the replicas under %q in the environment variable %s.",
		primary.Bucket, primary.Region, primary.Bucket, config.ReplicasVariable)
}
