// Package atomicfile writes local copies of a state.
package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
)

// Write replaces the file at path by one of mode 0600. A reader, a kill or a
// crash finds the old content or the new, and an error leaves the old.
func Write(path string, content []byte) error {
	temp, err := os.CreateTemp(filepath.Dir(path), ".s3ha-*.tmp")
	if err != nil {
		return err
	}
	_, err = temp.Write(content)
	if err = errors.Join(err, temp.Sync(), temp.Close()); err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(temp.Name()))
	}
	return nil
}
