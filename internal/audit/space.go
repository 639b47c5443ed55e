package audit

import "toolpin/internal/fair"

// A disk that was short of space is so until this share of it is free.
const enoughShare = 0.12

// Space measures the log's disk. It fits the budget for denials and the room to it, and warns when it runs low.
func (l *Log) Space() (fair.Space, error) {
	measure := l.options.measure
	if measure == nil {
		measure = fair.DiskSpace
	}
	space, err := measure(l.dir)
	if err != nil {
		return space, err
	}
	l.mu.Lock()
	l.rationing.budget.fit(space)
	wasLow := l.low
	low := space.Free < fair.ShortShare*space.Size || wasLow && space.Free < enoughShare*space.Size
	l.low = low
	l.Room.Measured(fair.Space{Size: space.Size, Free: space.Free - float64(len(l.queue.bodies))})
	l.mu.Unlock()
	if low && !wasLow {
		l.options.Log.Warn("the audit log's disk is nearly full, so those who write most are denied, and all once it is full", "folder", l.dir, "freeBytes", int64(space.Free),
			"sizeBytes", int64(space.Size), "hint", "add space, or lower audit.retention and restart")
	} else if wasLow && !low {
		l.options.Log.Info("the audit log's disk has room again", "freeBytes", int64(space.Free))
	}
	return space, nil
}
