package stamp

import (
	"strings"
	"testing"
)

func TestSharingChangesOnlyTheMemory(t *testing.T) {
	body := stored(New([]byte(state)).Stamped(sample))
	d, same, different := Parse([]byte(body)), New([]byte(state)), New([]byte(strings.Replace(state, "7", "8", 1)))

	shared := d.Sharing(same)
	if &shared.Content[0] != &same.Content[0] {
		t.Error("equal content is held twice")
	}
	if stored(shared) != body || shared.MD5() != d.MD5() || shared.Stamp != d.Stamp {
		t.Errorf("the document has become %q", stored(shared))
	}
	if d.Sharing(different) != d || d.Sharing(nil) != d || (*Document)(nil).Sharing(d) != nil {
		t.Error("a document was replaced that had nothing to share")
	}
}
