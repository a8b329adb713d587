// Package stack opens the store that a configuration names, and maps
// workspaces to its keys. The backend and the operator commands share it.
package stack

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/terraform/internal/states"
	"github.com/hashicorp/terraform/internal/states/statefile"
	"github.com/hashicorp/terraform/internal/states/statemgr"
	"github.com/hashicorp/terraform/internal/tfdiags"
	"github.com/hashicorp/terraform/s3ha/backend/internal/changes"
	"github.com/hashicorp/terraform/s3ha/backend/internal/config"
	"github.com/hashicorp/terraform/s3ha/backend/internal/connect"
	"github.com/hashicorp/terraform/s3ha/backend/internal/console"
	"github.com/hashicorp/terraform/s3ha/internal/author"
	"github.com/hashicorp/terraform/s3ha/internal/message"
	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// Stack is the workspaces of one configured backend.
type Stack struct {
	Settings *config.Settings
	Store    *remotestate.Store
	Console  *console.Console
	// Options is what Store was made from.
	Options *remotestate.Options
}

// memory spares a command that opens several backends from waiting for the
// same outage, and from giving the same warning, more than once.
var memory remotestate.Memory

// Open gets credentials. It reads no state.
func Open(settings *config.Settings, c *console.Console) (*Stack, tfdiags.Diagnostics) {
	announceDrill(settings, c)
	opts := remotestate.Options{
		DefaultKey:         settings.Key,
		LockFile:           settings.UseLockfile,
		LockIDPrefix:       settings.LockIDPrefix,
		LockTTL:            settings.LockTTL,
		ConsistencyTimeout: settings.ConsistencyTimeout,
		MaxAttempts:        settings.Transport.MaxAttempts,
		FailoverTimeout:    settings.FailoverTimeout,
		S3Replication:      settings.S3Replication,
		Failover:           settings.Failover,
		StateTags:          settings.StateTags,
		LockTags:           settings.LockTags,
		Author:             author.Current(),
		Warn:               c.Warn,
		Progress:           c.Progress,
		OnlyIn:             onlyIn,
		Empty:              emptyState,
		Fold:               changes.Fold,
		Journal:            settings.Journal,
		Memory:             &memory,
	}
	var diags tfdiags.Diagnostics
	err := c.Wait(console.Reading, "AWS credentials", func(ctx context.Context) error {
		var sites []connect.Site
		sites, diags = connect.Open(ctx, settings)
		for _, site := range sites {
			opts.Sites = append(opts.Sites, remotestate.Site(site))
		}
		return diags.Err()
	})
	if err != nil {
		return nil, diags
	}
	s := &Stack{Settings: settings, Store: remotestate.New(opts), Console: c, Options: &opts}
	c.NameAwaited(s.awaited)
	return s, diags
}

// awaited names the buckets and tables that have yet to answer. Between two tries
// no request is outstanding, but a lone bucket is still the one to name.
func (s *Stack) awaited() string {
	awaited := s.Store.Awaited()
	if awaited == "" && len(s.Settings.Sites) == 1 {
		return fmt.Sprintf("bucket %q", s.Settings.Sites[0].Bucket)
	}
	return awaited
}

// ExplainOutage gives a verdict to a read of what that an outage has stopped.
// It returns any other error, and one that has a verdict, as it is.
func ExplainOutage(what string, err error) error {
	if !errors.Is(err, storage.ErrUnreachable) || message.HasCause(err) {
		return err
	}
	return message.Because(fmt.Errorf("%s could not be read, because the store does not answer. "+
		"Check the network and the endpoint, or try again when the outage is over", what), err)
}

// Locks reports whether any kind of lock is configured.
func (s *Stack) Locks() bool { return s.Settings.UseLockfile || s.Settings.Table != "" }

// emptyState returns a state with no resources, and a new lineage.
func emptyState() ([]byte, error) {
	var content bytes.Buffer
	err := statefile.Write(statefile.New(states.NewState(), statemgr.NewLineage(), 1), &content)
	return content.Bytes(), err
}

// onlyIn lists the managed resource instances that state has and other lacks.
func onlyIn(state, other []byte) []string {
	known := addresses(other)
	return slices.DeleteFunc(addresses(state), func(address string) bool {
		_, found := slices.BinarySearch(known, address)
		return found
	})
}

// addresses returns a sorted list, which is empty for what is not a state.
func addresses(content []byte) []string {
	file, err := statefile.Read(bytes.NewReader(content))
	if err != nil {
		return nil
	}
	var list []string
	for _, object := range file.State.AllManagedResourceInstanceObjectAddrs() {
		list = append(list, object.ResourceInstance.String())
	}
	slices.Sort(list)
	return slices.Compact(list)
}
