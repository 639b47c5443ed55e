package audit

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"
)

func (l *Log) expire(context.Context) error {
	notes, err := l.removeExpired()
	for i := range notes {
		l.Append(&notes[i])
	}
	return err
}

// removeExpired removes the files whose records are all past retention, and returns the record that says so.
// The head says it first, which is how Verify tells them from files that someone else removed. It needs no free block.
func (l *Log) removeExpired() (notes []Record, err error) {
	if l.options.Retention == 0 {
		return nil, nil
	}
	files, err := segments(l.dir)
	if err != nil {
		return nil, err
	}
	files, through, err := l.expired(files, time.Now().Add(-l.options.Retention))
	if err != nil || len(files) == 0 {
		return nil, err
	}
	if err := l.markExpired(through); err != nil {
		return nil, err
	}
	for _, s := range files {
		err = errors.Join(err, os.Remove(s.path))
	}
	return []Record{upkeep(actionExpired, "removed the files up to %s", filepath.Base(files[len(files)-1].path))}, err
}

// expired returns the oldest files that end before cutoff, and their last record.
// It goes by authentic records, since anyone can give a file an old name or date.
func (l *Log) expired(files []segment, cutoff time.Time) (old []segment, through uint64, err error) {
	records, today := newSigner(l.options.Keyring, recordPurpose), dayOf(time.Now())
	l.turn <- struct{}{}
	current, isOpen := l.writer.current.number, l.writer.file != nil
	<-l.turn
	for i, s := range files {
		if mayGrow := isOpen && s.number == current && s.day >= today; mayGrow {
			break
		}
		var last *Record
		err := backward(files[i:i+1], endless, func(line []byte, _ position) error {
			if _, err := records.check(trimLine(line)); err == nil {
				last = decode(line)
				return errStop
			}
			return nil
		})
		if err != nil || last != nil && !last.Time.Before(cutoff) {
			return old, through, err
		}
		if last != nil {
			old = files[:i+1]
		}
		if last != nil && last.Chain == l.chain {
			through = last.Seq
		}
	}
	return old, through, nil
}

func (l *Log) markExpired(through uint64) error {
	l.turn <- struct{}{}
	defer func() { <-l.turn }()
	if err := l.Err(); errors.Is(err, ErrClosed) {
		return err
	}
	l.writer.head.Expired = max(l.writer.head.Expired, through)
	return l.writer.sync(true)
}
