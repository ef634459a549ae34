package agent

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"hangdump/collect/snapshot"
)

func TestByNameFindsAPythonScript(t *testing.T) {
	const python = "/usr/bin/python3"
	if _, err := exec.LookPath(python); err != nil {
		t.Skip(err)
	}
	name := fmt.Sprint("train-", os.Getpid(), ".py")
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, []byte("import os, time\nprint('ready', os.getpid())\ntime.sleep(1000)\n"), 0o600))
	v := shell(t, "cd "+filepath.Dir(path)+"; exec "+python+" -u -W ignore "+name)
	for _, name := range []string{name, path} {
		wantRanks(t, run(t, Request{Name: name, Samples: 1}), [2]int{snapshot.NoRank, v.pid})
	}
}
