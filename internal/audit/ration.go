package audit

import "time"

const (
	// trailerSize is about what chaining adds to a record.
	trailerSize = 112
	// Counts reach the log at the pace at which the budget refills, and may be this far ahead of it.
	// A log that closes may go twice as far, since its folder may end with it.
	countsAhead = 24 * time.Hour
)

// A rationing is the part of a [Log] that bounds the records which anyone can cause at will. The log's mu guards it.
type rationing struct {
	budget budget
	counts counts
	// paidUntil is when the refill will have made up for the counts in the log.
	paidUntil time.Time

	// changed says that the budget's file lacks something, and unsaved how many spent bytes.
	changed bool
	unsaved float64
	saved   time.Time
	// failure is why the file could not be written.
	failure error

	saveDue, countsDue bool
}

// Ration is [Log.Append] for a record that a caller or a server can cause at will. Past its budget, it is counted.
func (l *Log) Ration(r *Record, known Known) {
	r.Time = time.Now().UTC()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.activity.count(r)
	start := len(l.queue.bodies)
	if !l.admit(r, known) {
		l.queue.bodies = l.queue.bodies[:start]
	}
	l.scheduleFlush()
}

// Afford is [Log.Ration] for a record that must be on disk before it takes effect.
// If it reports true the record is paid for, and the caller commits it. Otherwise it is counted.
func (l *Log) Afford(r *Record, known Known) bool {
	r.Time = time.Now().UTC()
	l.mu.Lock()
	defer l.mu.Unlock()
	start := len(l.queue.bodies)
	paid := l.admit(r, known)
	l.queue.bodies = l.queue.bodies[:start]
	l.scheduleFlush()
	return paid
}

// admit queues a record to learn its size, and either pays for it or counts it. The caller holds mu.
func (l *Log) admit(r *Record, known Known) (paid bool) {
	ration, start := &l.rationing, len(l.queue.bodies)
	l.queue.push(r)
	size := float64(len(l.queue.bodies) - start + trailerSize)
	ration.changed = true
	if start < refusalRoom && ration.budget.spend(r, known, size) {
		ration.unsaved += size
		return true
	}
	ration.counts.add(r, known, min(maxNamed, int(ration.budget.refill(countsAhead)/2)))
	return false
}

// countsWait returns how long the counts must wait before they may be written.
func (r *rationing) countsWait(now time.Time, ahead time.Duration) time.Duration {
	return r.paidUntil.Sub(now.Add(ahead))
}

func (r *rationing) mayWriteCounts(now time.Time, ahead time.Duration) bool {
	return len(r.counts.records) > 0 && r.countsWait(now, ahead) <= 0
}

// isDue says when the file is written: once a second, and before a crash could forget much of what was spent.
func (r *rationing) isDue(now time.Time) bool {
	hasNews := r.changed || r.mayWriteCounts(now, countsAhead)
	return hasNews && now.Sub(r.saved).Abs() >= syncInterval || r.unsaved > r.budget.capacity/4096
}

// account saves the budget if that is due. The caller holds the turn, and flushes next.
func (l *Log) account() {
	l.mu.Lock()
	due := l.rationing.isDue(time.Now())
	l.mu.Unlock()
	if due {
		l.saveBudget(countsAhead)
	}
}

// saveBudget writes the budget's file, and then puts the counts at the front of the queue if their pace
// allows. The line after the file's position thus tells whether its counts are in the log. The caller holds the turn.
func (l *Log) saveBudget(ahead time.Duration) {
	ration, now := &l.rationing, time.Now().UTC()
	l.mu.Lock()
	writes := ration.mayWriteCounts(now, ahead)
	if l.failure != nil || !ration.changed && !writes {
		l.mu.Unlock()
		return
	}
	file := budgetFile{Budget: ration.budget.clone(), Counts: ration.counts.list(), PaidUntil: ration.paidUntil, At: l.writer.end()}
	ration.changed, ration.unsaved, ration.saved = false, 0, now
	l.mu.Unlock()

	err := file.write(l.dir, l.options.Keyring, l.writer.head.last)

	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil && ration.failure == nil {
		l.options.Log.Warn("cannot save the counts of denials; retrying", "error", err)
	}
	ration.failure, ration.changed = err, ration.changed || err != nil
	if err != nil || !writes {
		return
	}
	var lines queue
	for i := range file.Counts {
		file.Counts[i].Time = now
		lines.push(&file.Counts[i])
	}
	ration.counts.subtract(file.Counts)
	ration.pay(len(lines.bodies)+len(file.Counts)*trailerSize, now)
	l.queue.bodies = append(lines.bodies, l.queue.bodies...)
}

// pay notes that counts of this size go to the log.
func (r *rationing) pay(size int, now time.Time) {
	if r.paidUntil.Before(now) {
		r.paidUntil = now
	}
	r.paidUntil, r.changed = r.paidUntil.Add(r.budget.cost(size)), true
}

// scheduleAccounts sets a flush going for what the file or the log still lacks. The caller holds mu.
func (l *Log) scheduleAccounts() {
	ration := &l.rationing
	if ration.changed {
		l.schedule(&ration.saveDue, syncInterval, false)
	} else if len(ration.counts.records) > 0 {
		l.schedule(&ration.countsDue, max(syncInterval, ration.countsWait(time.Now(), countsAhead)), false)
	}
}

// closeAccounts leaves the file and the log as complete as they may be.
func (l *Log) closeAccounts() {
	l.turn <- struct{}{}
	defer func() { <-l.turn }()
	l.saveBudget(2 * countsAhead)
	l.flush(true)
	l.saveBudget(2 * countsAhead)
}
