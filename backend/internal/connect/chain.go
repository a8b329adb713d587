package connect

import (
	"context"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// chain is a credentials provider that can be built anew. Emptying the SDK's
// cache is not enough: its providers keep the keys that they read from a file.
type chain struct {
	// build returns a provider that caches. It waits for no server.
	build func(context.Context) (aws.CredentialsProvider, error)
	// explain turns an error into a *failure.
	explain func(error) error
	// parent, if not nil, is where the provider gets its own credentials.
	parent *chain

	mu       sync.Mutex
	provider aws.CredentialsProvider
}

// Retrieve implements aws.CredentialsProvider.
func (c *chain) Retrieve(ctx context.Context) (aws.Credentials, error) {
	provider, err := c.current(ctx)
	if err != nil {
		return aws.Credentials{}, c.explain(err)
	}
	creds, err := provider.Retrieve(ctx)
	switch {
	case err == nil:
		return creds, nil
	case ctx.Err() != nil:
		// The provider goes on in the background, for the next caller.
		return aws.Credentials{}, ctx.Err()
	}

	// What failed may rest on stale keys, so the next try reads them again. The
	// parent is kept unless STS blamed it: other buckets may be living on it.
	c.forget()
	if expired(err) {
		c.Invalidate()
		if provider, err = c.current(ctx); err == nil {
			creds, err = provider.Retrieve(ctx)
		}
	}
	if err != nil {
		return aws.Credentials{}, c.explain(err)
	}
	return creds, nil
}

// Invalidate makes the next Retrieve start again from the environment and the shared files.
func (c *chain) Invalidate() {
	if c.parent != nil {
		c.parent.Invalidate()
	}
	c.forget()
}

func (c *chain) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.provider = nil
}

func (c *chain) current(ctx context.Context) (aws.CredentialsProvider, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.provider == nil {
		provider, err := c.build(ctx)
		if err != nil {
			return nil, err
		}
		c.provider = provider
	}
	return c.provider, nil
}
