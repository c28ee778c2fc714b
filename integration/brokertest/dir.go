package brokertest

import "example.com/warren/integration/brokertest/internal/local"

// TempDir makes a folder that goes when remove is called or this program ends, even by kill -9.
func TempDir() (path string, remove func() error, err error) {
	dir, err := local.NewDir()
	if err != nil {
		return "", nil, err
	}
	return dir.Path, dir.Remove, nil
}
