package recall

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"math"
	"os"
	"sync"
	"time"

	"toolpin/internal/codec"
	"toolpin/internal/safefile"
	"toolpin/pinning"
)

// The file's room is taken at the start. Its first part is for servers whose drift the rest could not take.
const (
	serversRoom = 32 << 10
	driftRoom   = 256 << 10
)

// DriftFile holds drift from when it is seen until the store has it. It needs
// no free block, so it works when neither the audit log nor the store can be written.
type DriftFile struct {
	mu   sync.Mutex
	file *os.File
	// noted holds the lines in the file, without their times.
	noted map[driftLine]bool
	// serversEnd and pinsEnd are where each part goes on.
	serversEnd, pinsEnd int64
}

// A driftLine without a name is about every pin of its server.
type driftLine struct {
	pinning.Key
	Digest pinning.Digest `json:"digest,omitempty"`
	At     time.Time      `json:"at"`
}

// OpenDriftFile returns the file, and the drift that an earlier run has left in it.
func OpenDriftFile(path string) (d *DriftFile, left []pinning.Change, err error) {
	d = &DriftFile{noted: map[driftLine]bool{}}
	if d.file, err = safefile.Reserve(path, driftRoom); err != nil {
		return nil, nil, err
	}
	text, err := io.ReadAll(io.NewSectionReader(d.file, 0, math.MaxInt64))
	if err != nil {
		return nil, nil, errors.Join(err, d.file.Close())
	}
	servers, pins := bytes.TrimRight(text[:serversRoom], "\x00"), bytes.TrimRight(text[serversRoom:], "\x00")
	d.serversEnd, d.pinsEnd = int64(len(servers)), serversRoom+int64(len(pins))
	// Exact drift goes first, since a pin that has drifted takes no more.
	for _, part := range [][]byte{pins, servers} {
		for text := range bytes.Lines(part) {
			var line driftLine
			// A line that a crash has cut short was never acted on.
			if codec.Unmarshal(bytes.Trim(text, "\x00"), &line) == nil {
				left = append(left, pinning.Change{Key: line.Key, Action: "observe", Digest: line.Digest, Decision: pinning.Decision{At: line.At}})
			}
		}
	}
	return d, left, nil
}

// Note puts on disk each change by which a server's listing ends a pin's approval.
func (d *DriftFile) Note(changes []pinning.Change) error {
	var pins, servers []driftLine
	for i := range changes {
		if c := &changes[i]; c.Action == "observe" && c.From == pinning.Approved && c.To != pinning.Approved {
			pins = append(pins, driftLine{Key: c.Key, Digest: c.Digest})
			servers = append(servers, driftLine{Key: pinning.Key{Server: c.Server}})
		}
	}
	if len(pins) == 0 {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.append(pins, &d.pinsEnd, math.MaxInt64) == nil {
		return nil
	}
	return d.append(servers, &d.serversEnd, serversRoom)
}

func (d *DriftFile) append(lines []driftLine, end *int64, limit int64) error {
	var text []byte
	fresh, now := map[driftLine]bool{}, time.Now().UTC()
	for _, line := range lines {
		if !d.noted[line] && !fresh[line] {
			fresh[line] = true
			// The line feed goes first, to end a line that was cut short.
			text = append(append(text, '\n'), codec.MustMarshal(driftLine{line.Key, line.Digest, now})...)
		}
	}
	if len(text) == 0 {
		return nil
	}
	if *end+int64(len(text)) > limit {
		return errors.New("there is no room for more drift")
	}
	written, err := d.file.WriteAt(text, *end)
	*end += int64(written)
	if err = errors.Join(err, d.file.Sync()); err != nil {
		return err
	}
	maps.Copy(d.noted, fresh)
	return nil
}

// Clear empties the file, unless unsaved reports that the store still lacks something.
func (d *DriftFile) Clear(unsaved func() bool) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if isEmpty := d.serversEnd == 0 && d.pinsEnd == serversRoom; isEmpty || unsaved() {
		return nil
	}
	_, err := d.file.WriteAt(make([]byte, driftRoom), 0)
	if err = errors.Join(err, d.file.Truncate(driftRoom), d.file.Sync()); err != nil {
		return err
	}
	clear(d.noted)
	d.serversEnd, d.pinsEnd = 0, serversRoom
	return nil
}

// Close closes the file.
func (d *DriftFile) Close() error { return d.file.Close() }
