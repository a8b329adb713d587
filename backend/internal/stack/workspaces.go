package stack

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/terraform/internal/backend"
	"github.com/hashicorp/terraform/s3ha/backend/internal/config"
	"github.com/hashicorp/terraform/s3ha/backend/internal/console"
	"github.com/hashicorp/terraform/s3ha/internal/message"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// Key returns the key of a workspace's state.
func (s *Stack) Key(workspace string) (string, error) {
	if workspace == backend.DefaultStateName {
		return s.Settings.Key, nil
	}
	if !isSegment(workspace) {
		return "", fmt.Errorf(`%q cannot name a workspace: the name is a part of the state's key, `+
			`so it must not be empty, "." or "..", or contain "/"`, workspace)
	}
	return path.Join(s.Settings.WorkspaceKeyPrefix, workspace, s.Settings.Key), nil
}

func isSegment(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.Contains(name, "/")
}

// Workspaces lists the default workspace, stored or not, and then the others in order.
func (s *Stack) Workspaces() ([]string, error) {
	prefix := s.Settings.WorkspaceKeyPrefix
	if prefix != "" {
		prefix += "/"
	}
	nameOf := func(key string) string {
		name, _, _ := strings.Cut(strings.TrimPrefix(key, prefix), "/")
		return name
	}
	isWorkspace := func(key string) bool {
		name := nameOf(key)
		want, err := s.Key(name)
		return err == nil && key == want && name != backend.DefaultStateName
	}

	var keys []string
	err := s.Console.Wait(console.Reading, "the list of workspaces", func(ctx context.Context) (err error) {
		keys, err = s.Store.Keys(ctx, prefix, isWorkspace)
		return err
	})
	// A policy may leave out s3:ListBucket for a team that uses no workspaces.
	if errors.Is(err, storage.ErrDenied) && s.Settings.WorkspaceKeyPrefix == config.DefaultWorkspaceKeyPrefix {
		s.Console.Warn("Workspaces cannot be listed", message.Explain(fmt.Sprintf(
			"Only the default workspace is seen. To use others, allow s3:ListBucket for the prefix %q.", prefix), err))
		return []string{backend.DefaultStateName}, nil
	}
	if err != nil {
		return nil, ExplainOutage("the list of workspaces", err)
	}

	names := []string{backend.DefaultStateName}
	for _, key := range keys {
		names = append(names, nameOf(key))
	}
	slices.Sort(names[1:])
	return names, nil
}
