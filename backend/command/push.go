package command

import (
	"bytes"
	"errors"
	"io"
	"os"
	"unicode/utf8"

	"github.com/hashicorp/terraform/internal/states/statefile"
	remotestate "github.com/hashicorp/terraform/s3ha/remote-state-s3"
)

var (
	errTooLarge = errors.New("a state may be at most 2 GiB. Nothing was pushed")
	errNotUTF8  = errors.New(`it is not in UTF-8. Windows PowerShell's ">" writes UTF-16, and may garble letters as it does. ` +
		"Save the file as UTF-8, or make it with `terraform state pull -out=FILE`. Nothing was pushed")
	errEncrypted = errors.New("it is encrypted by OpenTofu. Push what `tofu state pull` prints, which is decrypted. Nothing was pushed")
)

// ReadPushed reads the state given to state push, on any backend. It allows the
// byte order mark that editors on Windows add.
func ReadPushed(source io.Reader) (*statefile.File, error) {
	if file, ok := source.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Size() > remotestate.MaxState {
			return nil, errTooLarge
		}
	}
	// A pipe has no size.
	content, err := io.ReadAll(io.LimitReader(source, remotestate.MaxState+1))
	switch {
	case err != nil:
		return nil, err
	case int64(len(content)) > remotestate.MaxState:
		return nil, errTooLarge
	case !utf8.Valid(content):
		// The decoder would put U+FFFD in place of each such letter, without a word.
		return nil, errNotUTF8
	}
	content = bytes.TrimPrefix(content, []byte("\ufeff"))
	if remotestate.IsEncrypted(content) {
		return nil, errEncrypted
	}
	return statefile.Read(bytes.NewReader(content))
}
