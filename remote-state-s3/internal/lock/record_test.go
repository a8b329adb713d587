package lock

import (
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/memstore"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

func TestWhatIsALease(t *testing.T) {
	for lease, want := range map[string]time.Duration{
		`{"format":1,"ttl_ms":3000,"later":true}`:   3 * time.Second,
		`{"format":2,"ttl_ms":3000}`:                0,
		`{"format":1,"ttl_ms":-1}`:                  0,
		`{"format":1,"ttl_ms":9223372036854775807}`: 0,
		`{"format":1}`:                              0,
		`"3s"`:                                      0,
	} {
		r := parse([]byte(`{"ID":"x"}`), []byte(lease))
		if r.Corrupt || (r.Lease == nil) != (want == 0) || (r.Lease != nil && r.Lease.TTL() != want) {
			t.Errorf("%s gives the lease %+v, and Corrupt = %t", lease, r.Lease, r.Corrupt)
		}
	}
}

// FuzzLock holds that whatever is in a lock file or a lock item is a lock, is
// safe to print, and is removed by force-unlock with the ID that was printed.
func FuzzLock(f *testing.F) {
	for _, info := range []string{
		"", "null", `{"ID":7}`, `{"ID":"x","Created":"2026-01-02T03:04:05Z"}`, `{"ID":"a\nb","Who":"\u001b[2J"}`,
		`{"ID":"x","S3HA":{"format":1,"ttl_ms":3000}}`, `{"ID":"` + strings.Repeat(`\n`, 1500) + `"}`,
	} {
		f.Add(info, `{"format":1,"ttl_ms":1}`)
	}
	f.Fuzz(func(t *testing.T, info, lease string) {
		ctx, file, item := t.Context(), File{Bucket: memstore.NewBucket("A"), Key: key}, Item{Table: memstore.NewTable("T"), ID: key}
		if _, err := file.Bucket.Put(ctx, key, storage.Put{Body: [][]byte{[]byte(info)}}); err != nil {
			t.Fatal(err)
		}
		if err := item.Table.Put(ctx, key, storage.Item{infoAttribute: info, leaseAttribute: lease}, nil); err != nil {
			t.Fatal(err)
		}
		for _, slot := range []Slot{file, item} {
			r, err := slot.Read(ctx)
			if err != nil || r == nil || r.Info.ID == "" || (r.Lease != nil && r.remaining() <= 0) {
				t.Fatalf("the %s reads as %+v (%v)", slot, r, err)
			}
			i := r.Info
			if shown := i.ID + i.Operation + i.Info + i.Who + i.Version + i.Path; strings.ContainsFunc(shown, unicode.IsControl) {
				t.Fatalf("the %s shows %q", slot, shown)
			}
			err = Force(ctx, Config{Stages: []Stage{{Members: []Member{{Slot: slot}}}}}, i.ID)
			if left, _ := slot.Read(ctx); err != nil || left != nil {
				t.Fatalf("force-unlock left the %s (%.100v)", slot, err)
			}
		}
	})
}
