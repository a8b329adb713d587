package console

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

type lines []string

func (l *lines) Warning(summary, _ string) { *l = append(*l, summary) }
func (l *lines) Progress(line string)      { *l = append(*l, line) }

func attach(t *testing.T) (*lines, chan<- struct{}) {
	out, signals := new(lines), make(chan struct{}, 2)
	t.Cleanup(func() { close(signals) })
	Attach(out, signals)
	return out, signals
}

func TestInterruptsEndWaits(t *testing.T) {
	const first, second = 10 * time.Second, 60 * time.Second
	for name, c := range map[string]struct {
		patience    Patience
		start, want time.Duration
	}{
		"lock":        {Locking, 0, first},
		"late lock":   {Locking, 20 * time.Second, 20 * time.Second},
		"read":        {Reading, 0, first},
		"late read":   {Reading, 20 * time.Second, 23 * time.Second},
		"write":       {Writing, 0, 13 * time.Second},
		"late unlock": {Writing, 62 * time.Second, 65 * time.Second},
		"checkpoint":  {Applying, 0, 62 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				_, signals := attach(t)
				began := time.Now()
				for _, at := range []time.Duration{first, second} {
					defer time.AfterFunc(at, func() { signals <- struct{}{} }).Stop()
				}
				time.Sleep(c.start)
				err := new(Console).Wait(c.patience, "S3", func(ctx context.Context) error {
					<-ctx.Done()
					return ctx.Err()
				})
				if ended := time.Since(began); ended != c.want || err.Error() != "interrupted while waiting for S3: context canceled" {
					t.Errorf("ended at %s, want %s: %v", ended, c.want, err)
				}
			})
		})
	}
}

func TestLongWaitIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out, _ := attach(t)
		var kept context.Context
		for _, length := range []time.Duration{4 * time.Second, 16 * time.Second} {
			_ = new(Console).Wait(Writing, "S3", func(ctx context.Context) error {
				kept = ctx
				time.Sleep(length)
				return nil
			})
		}
		if want := (lines{"Still waiting for S3... [5s elapsed]", "Still waiting for S3... [15s elapsed]"}); !slices.Equal(*out, want) {
			t.Errorf("got %q", *out)
		}
		if kept.Err() != nil {
			t.Error("the context ended with the call")
		}
	})
}

func TestReminderNamesWhatIsAwaitedAtTheTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out, _ := attach(t)
		places := []string{`bucket "eu"`, "", `table "locks"`}
		var c Console
		c.NameAwaited(func() string { return places[len(*out)] })
		_ = c.Wait(Writing, "a write", func(context.Context) error {
			time.Sleep(26 * time.Second)
			return nil
		})
		want := lines{
			`Still waiting for a write in bucket "eu"... [5s elapsed]`,
			`Still waiting for a write... [15s elapsed]`,
			`Still waiting for a write in table "locks"... [25s elapsed]`,
		}
		if !slices.Equal(*out, want) {
			t.Errorf("got %q", *out)
		}
	})
}

func TestCollectHoldsWarningsBack(t *testing.T) {
	out, _ := attach(t)
	var c Console
	take := c.Collect()
	c.Warn("held", "")
	diags := take()
	c.Warn("shown", "")
	if len(diags) != 1 || diags[0].Description().Summary != "held" || !slices.Equal(*out, lines{"shown"}) {
		t.Errorf("collected %v, shown %q", diags, *out)
	}
}
