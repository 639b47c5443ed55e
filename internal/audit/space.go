package audit

import (
	"fmt"
	"syscall"
	"time"
)

// A disk is low on space below lowSpace of its size, as in the alert, and is so until it is back at enoughSpace.
const lowSpace, enoughSpace = 0.10, 0.12

// Space is the room on the log's disk, in bytes.
type Space struct{ Size, Free float64 }

func diskSpace(dir string) (Space, error) {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(dir, &disk); err != nil {
		return Space{}, fmt.Errorf("measure the disk of %s: %w", dir, err)
	}
	return Space{Size: float64(disk.Blocks) * float64(disk.Bsize), Free: float64(disk.Bavail) * float64(disk.Bsize)}, nil
}

// A watch is what a log knows of its disk. The log's mu guards it.
type watch struct {
	measured time.Time
	low      bool
}

// Space measures the log's disk. It fits the budget for denials to it, and warns when it runs low.
func (l *Log) Space() (Space, error) {
	measure := l.options.measure
	if measure == nil {
		measure = diskSpace
	}
	space, err := measure(l.dir)
	if err != nil {
		return space, err
	}
	l.mu.Lock()
	l.rationing.budget.fit(space)
	wasLow := l.disk.low
	low := space.Free < lowSpace*space.Size || wasLow && space.Free < enoughSpace*space.Size
	l.disk = watch{time.Now(), low}
	l.mu.Unlock()
	if low && !wasLow {
		l.options.Log.Warn("the audit log's disk is nearly full, and calls are denied once it is", "folder", l.dir, "freeBytes", int64(space.Free),
			"sizeBytes", int64(space.Size), "hint", "add space, or lower audit.retention and restart")
	} else if wasLow && !low {
		l.options.Log.Info("the audit log's disk has room again", "freeBytes", int64(space.Free))
	}
	return space, nil
}

// watchSpace measures the disk once a second while the log is written.
func (l *Log) watchSpace() {
	l.mu.Lock()
	due := time.Since(l.disk.measured) >= syncInterval
	l.mu.Unlock()
	if due {
		_, _ = l.Space() // What keeps the folder from being measured fails the write too.
	}
}
