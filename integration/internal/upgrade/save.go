package upgrade

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"

	"example.com/warren/integration/internal/upgrade/mend"
	"example.com/warren/integration/internal/upgrade/report"
)

// Save writes the reports and the corrected definitions into dir, which must exist.
func (o Outcome) Save(dir string, strict bool) error {
	err := o.Report.Save(dir, strict)
	if o.corrected != nil {
		err = errors.Join(err, writePrivate(filepath.Join(dir, mend.File), o.corrected))
	}
	return err
}

// Clear makes dir, and removes what an earlier rehearsal saved there, which might pass for this one's.
func Clear(dir string) error {
	err := os.MkdirAll(dir, 0o755)
	for _, name := range append(report.Files(), mend.File) {
		// Writing it first shows now, and not after minutes, that it cannot be written.
		path := filepath.Join(dir, name)
		err = cmp.Or(err, writePrivate(path, nil), os.Remove(path))
	}
	return err
}

// writePrivate leaves a file that only its owner can read, whatever was at the path before.
func writePrivate(path string, content []byte) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".definitions-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(content)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
