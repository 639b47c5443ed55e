package audit

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"toolpin/internal/codec"
)

const (
	headName = "head"
	// headSize is one disk sector, so that writing the head in place is atomic.
	headSize = 512
)

// A head says how far a chain reaches. It is written only once those records
// are on disk, so no crash leaves it ahead of the log.
type head struct {
	Time time.Time `json:"time"`
	// Expired is the last record that retention removed.
	Expired uint64 `json:"expired"`
	// Mirrored is how far the mirror has got.
	Mirrored position `json:"mirrored"`
	last     link
}

func (h head) seal(s *signer) []byte {
	text := fmt.Appendf(nil, `{"time":%q,"expired":%d,"mirrored":{"file":%d,"offset":%d}`,
		h.Time.Format(time.RFC3339Nano), h.Expired, h.Mirrored.File, h.Mirrored.Offset)
	text, _ = s.seal(text, 0, h.last)
	return text
}

func openHead(s *signer, text []byte) (h head, err error) {
	text = trimLine(text)
	t, err := s.check(text)
	if err != nil {
		return h, err
	}
	h.last = link{t.Chain, t.Seq, t.prev()}
	return h, codec.Unmarshal(text, &h)
}

var errBadHead = errors.New("the head file is not authentic")

func readHead(dir string, s *signer) (h head, err error) {
	// A read that overlaps the running log's write can see half of it.
	for range 3 {
		var text []byte
		if text, err = os.ReadFile(filepath.Join(dir, headName)); err != nil {
			return h, err
		}
		if len(text) == 0 {
			return h, os.ErrNotExist
		}
		if h, err = openHead(s, text); err == nil {
			return h, nil
		}
	}
	return head{}, fmt.Errorf("%w: %w", errBadHead, err)
}

// isLost reports whether readHead's error says that there is no head to trust.
func isLost(err error) bool { return errors.Is(err, os.ErrNotExist) || errors.Is(err, errBadHead) }

func writeHead(dir string, text []byte, durable bool) error {
	file, err := os.OpenFile(filepath.Join(dir, headName), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	sector := bytes.Repeat([]byte{' '}, headSize)
	copy(sector, text)
	sector[headSize-1] = '\n'
	if _, err = file.Write(sector); err == nil && durable {
		err = errors.Join(file.Truncate(headSize), file.Sync(), syncDir(dir))
	}
	return errors.Join(err, file.Close())
}

func syncDir(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
