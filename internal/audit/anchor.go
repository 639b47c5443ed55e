package audit

import (
	"context"
	"time"
)

const anchorTimeout = 5 * time.Second

// anchor stores the head elsewhere, where whoever can write this folder cannot turn it back.
func (l *Log) anchor(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, anchorTimeout)
	defer cancel()
	if !l.anchorChecked {
		if err := l.checkAnchor(ctx); err != nil {
			return err
		}
		l.anchorChecked = true
	}
	l.mu.Lock()
	sealed := l.sealed
	l.mu.Unlock()
	return l.options.Anchor(ctx, l.chain, sealed)
}

// checkAnchor records it if the log lacks what an earlier run anchored. The
// anchor is the only witness of that, and is about to be replaced.
func (l *Log) checkAnchor(ctx context.Context) error {
	text, err := l.options.Anchored(ctx, l.chain)
	if err != nil || len(text) == 0 {
		return err
	}
	anchor, err := openHead(newSigner(l.options.Keyring, headPurpose), text)
	note := upkeep(actionBroken, "at start the anchor was not authentic: %v", err)
	if err == nil {
		if held, err := l.holds(anchor.last); held || err != nil {
			return err
		}
		note = upkeep(actionBroken, "at start the log lacked record %d, which was anchored", anchor.last.seq)
	}
	l.options.Log.Warn("the audit log was broken", "detail", note.Detail)
	return l.Commit(note)
}

// holds reports whether a record is in the log, or has expired.
func (l *Log) holds(want link) (held bool, err error) {
	files, err := segments(l.dir)
	if err != nil {
		return false, err
	}
	records := newSigner(l.options.Keyring, recordPurpose)
	err = backward(files, endless, func(line []byte, _ position) error {
		if t, err := records.check(trimLine(line)); err == nil && t.Chain == want.chain && t.Seq <= want.seq {
			held = t.link() == want
			return errStop
		}
		return nil
	})
	l.turn <- struct{}{}
	defer func() { <-l.turn }()
	return held || want.seq <= l.writer.head.Expired, err
}
