package replica

import (
	"cmp"
	"context"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/problem"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/stamp"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// Aside says where loser would be kept if winner replaced it, and what only it
// has. The key depends on the content alone, so setting aside can be repeated.
func (k *Key) Aside(loser Copy, winner *stamp.Document) problem.Aside {
	a := problem.Aside{Bucket: loser.Bucket.Name, Key: k.Name + ".aside." + loser.Doc.Sum[:12], Doc: loser.Doc}
	if loser.Doc.Flaw == nil {
		a.OnlyHere = k.Set.Config.OnlyIn(loser.Doc.Content, winner.Content)
	}
	return a
}

// SetAside keeps a copy of loser, which winner is about to replace, and warns
// of it. There is nothing to keep of an empty object or a tombstone.
func (k *Key) SetAside(ctx context.Context, loser Copy, winner *stamp.Document) error {
	if loser.Doc.Live() == nil || len(loser.Doc.Content) == 0 {
		return nil
	}
	aside := k.Aside(loser, winner)
	put := storage.Put{Body: [][]byte{loser.Doc.Content}, Tags: k.Set.Config.StateTags}
	if _, err := loser.Bucket.Objects.Put(ctx, aside.Key, put); err != nil {
		return k.Problems.NotSetAside(loser.Bucket.Name, err)
	}
	k.Set.Warn(problem.WasSetAside(aside))
	return nil
}

// SetJunkAside is SetAside for an object that Terraform cannot use, even if it
// looks sound from here.
func (k *Key) SetJunkAside(ctx context.Context, junk Copy, winner *stamp.Document) error {
	if junk.Doc != nil {
		flawed := *junk.Doc
		flawed.Flaw = cmp.Or(flawed.Flaw, stamp.ErrUndecodable)
		junk.Doc = &flawed
	}
	return k.SetAside(ctx, junk, winner)
}
