package audit

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"
)

const (
	blockSize = 64 << 10
	// maxLine is above the longest line that the encoder can write.
	maxLine = 64 << 20
)

// A segment is one of the log's files. None of its records is from after its day.
type segment struct {
	path   string
	number int
	day    string
}

var segmentName = regexp.MustCompile(`^(\d{8})-(\d{4}-\d\d-\d\d)\.jsonl$`)

func newSegment(dir string, number int, day string) segment {
	return segment{filepath.Join(dir, fmt.Sprintf("%08d-%s.jsonl", number, day)), number, day}
}

func dayOf(t time.Time) string { return t.UTC().Format(time.DateOnly) }

// segments lists the log's files, oldest first.
func segments(dir string) (found []segment, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if parts := segmentName.FindStringSubmatch(entry.Name()); parts != nil {
			number, _ := strconv.Atoi(parts[1]) // It is eight digits.
			found = append(found, newSegment(dir, number, parts[2]))
		}
	}
	return found, err
}

// A position is a place between two lines of the log.
type position struct {
	File   int   `json:"file"`
	Offset int64 `json:"offset"`
}

var endless = position{File: math.MaxInt}

func (p position) before(q position) bool {
	return cmp.Or(cmp.Compare(p.File, q.File), cmp.Compare(p.Offset, q.Offset)) < 0
}

func (p position) plus(n int) position { return position{p.File, p.Offset + int64(n)} }

func trimLine(line []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF")))
}

func isWhole(line []byte) bool { return bytes.HasSuffix(line, []byte{'\n'}) }

// errStop ends a walk early, and is not passed on.
var errStop = errors.New("stop")

func unlessStop(err error) error {
	if errors.Is(err, errStop) {
		return nil
	}
	return err
}

// eachLine visits the lines of r with their line feeds, which the last may lack. A line is valid during its visit.
func eachLine(r io.Reader, visit func(line []byte) error) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, blockSize), maxLine)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if end := bytes.IndexByte(data, '\n') + 1; end > 0 {
			return end, data[:end], nil
		}
		if atEOF && len(data) > 0 {
			return len(data), data, nil
		}
		return 0, nil, nil
	})
	for lines.Scan() {
		if err := visit(lines.Bytes()); err != nil {
			return err
		}
	}
	return lines.Err()
}

// open passes use the part of the file between two positions. Retention may have removed it, which is no error.
func (s segment) open(from, to position, use func(part *io.SectionReader, start int64) error) error {
	if s.number < from.File || s.number > to.File {
		return nil
	}
	file, err := os.Open(s.path)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	var start int64
	end, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if s.number == to.File {
		end = min(end, to.Offset)
	}
	if s.number == from.File {
		start = min(end, from.Offset)
	}
	return use(io.NewSectionReader(file, start, end-start), start)
}

// forward visits the lines between two positions, each with the position after it.
func forward(files []segment, from, to position, visit func(line []byte, next position) error) error {
	for _, s := range files {
		err := s.open(from, to, func(part *io.SectionReader, offset int64) error {
			return eachLine(part, func(line []byte) error {
				offset += int64(len(line))
				return visit(line, position{s.number, offset})
			})
		})
		if err != nil {
			return unlessStop(err)
		}
	}
	return nil
}

// backward visits the lines before a position, newest first, each with the position at its start.
func backward(files []segment, to position, visit func(line []byte, start position) error) error {
	return blocksBackward(files, to, func(block []byte, at position) error {
		for len(block) > 0 {
			start := bytes.LastIndexByte(block[:len(block)-1], '\n') + 1
			if err := visit(block[start:], at.plus(start)); err != nil {
				return err
			}
			block = block[:start]
		}
		return nil
	})
}

// blocksBackward is [backward] for runs of whole lines.
func blocksBackward(files []segment, to position, visit func(block []byte, start position) error) error {
	var buffer []byte
	for _, s := range slices.Backward(files) {
		err := s.open(position{}, to, func(part *io.SectionReader, _ int64) error {
			return eachBlockBackward(part, &buffer, func(block []byte, offset int64) error { return visit(block, position{s.number, offset}) })
		})
		if err != nil {
			return unlessStop(err)
		}
	}
	return nil
}

// findBlock is small enough to stay in the processor's cache between its read and its search.
const findBlock = 256 << 10

// eachBlockBackward visits runs of whole lines, the last run first. A block is valid during its visit.
func eachBlockBackward(part *io.SectionReader, buffer *[]byte, visit func(block []byte, offset int64) error) error {
	for end, size := part.Size(), int64(findBlock); end > 0; {
		start := max(end-size, 0)
		*buffer = slices.Grow((*buffer)[:0], int(end-start))
		block := (*buffer)[:end-start]
		if _, err := part.ReadAt(block, start); err != nil {
			return err
		}
		first := 0
		if start > 0 {
			first = bytes.IndexByte(block[:len(block)-1], '\n') + 1
		}
		if isInOneLine := start > 0 && first == 0; isInOneLine {
			if size *= 2; size > 2*maxLine {
				return bufio.ErrTooLong
			}
			continue
		}
		if err := visit(block[first:], start+int64(first)); err != nil {
			return err
		}
		end, size = start+int64(first), findBlock
	}
	return nil
}
