package program

import (
	"fmt"
	"os"
	"strings"
	"time"
)

// CPUTime returns the processor time that the process has used, to 10 ms. It needs Linux, and a process that still runs.
func (p *Process) CPUTime() (time.Duration, error) {
	var user, system int64
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.cmd.Process.Pid))
	if err == nil {
		const userTime = 11 // counted from the field after the name, which may hold spaces
		fields := strings.Fields(string(stat[strings.LastIndex(string(stat), ")")+1:]))
		_, err = fmt.Sscan(strings.Join(fields[userTime:], " "), &user, &system)
	}
	if err != nil {
		return 0, fmt.Errorf("reading the processor time of %s: %w", p.name, err)
	}
	return time.Duration(user+system) * 10 * time.Millisecond, nil
}
