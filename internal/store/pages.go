package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"os"
)

// bbolt maps its file and trusts every offset in it, so a cut file is a SIGBUS and a wrong page number can be an
// endless loop. This reads the pages first, without a map, as far as it takes to know that bbolt can walk them.

// The layout of bbolt's pages, which is in the host's byte order.
const (
	pageHeaderSize, elementSize, bucketHeaderSize, metaSize = 16, 16, 16, 64

	branchPage, leafPage, freelistPage = 0x01, 0x02, 0x10
	bucketElement                      = 0x01
	// longFreelist stands for a count that is in the list's first element.
	longFreelist = 0xffff
)

var native = binary.NativeEndian

// A metaPage is one of the two places from which the tree starts. Commits write them in turn.
type metaPage struct {
	pageSize, root, freelist, pages, commit uint64
}

// readMeta returns nil for one that is damaged.
func readMeta(file io.ReaderAt, offset uint64) *metaPage {
	m, sum := make([]byte, metaSize), fnv.New64a()
	_, err := file.ReadAt(m, int64(offset)+pageHeaderSize) //nolint:gosec // It is a page's size.
	sum.Write(m[:56])
	if err != nil || sum.Sum64() != native.Uint64(m[56:]) {
		return nil
	}
	return &metaPage{uint64(native.Uint32(m[8:])), native.Uint64(m[16:]), native.Uint64(m[32:]), native.Uint64(m[40:]), native.Uint64(m[48:])}
}

type pageReader struct {
	file io.ReaderAt
	*metaPage
	seen map[uint64]bool
}

// checkPages also reports whether one meta page is damaged. bbolt then takes the other, which may be a commit older.
func checkPages(file *os.File) (torn bool, err error) {
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return false, err
	}
	newest, pageSize := readMeta(file, 0), uint64(os.Getpagesize()) //nolint:gosec // It is positive.
	if newest != nil {
		pageSize = newest.pageSize
	}
	other := readMeta(file, pageSize)
	if newest == nil || other != nil && other.commit > newest.commit {
		newest, other = other, newest
	}
	if newest == nil {
		return false, errors.New("it does not begin as a store does")
	}
	if size, need := uint64(info.Size()), newest.pages*newest.pageSize; size < need { //nolint:gosec // It is positive.
		return false, fmt.Errorf("it is cut short, at %d bytes of %d", size, need)
	}
	r := pageReader{file, newest, map[uint64]bool{}}
	if err := r.checkFreelist(); err != nil {
		return false, err
	}
	return other == nil, r.checkTree(r.root)
}

func badPage(id uint64) error { return fmt.Errorf("its page %d cannot be read", id) }

// read returns a page with those that it overflows into.
func (r pageReader) read(id uint64) ([]byte, error) {
	if id >= r.pages || r.seen[id] {
		return nil, badPage(id)
	}
	r.seen[id] = true
	page, offset := make([]byte, r.pageSize), int64(id*r.pageSize) //nolint:gosec // It is inside the file.
	if _, err := r.file.ReadAt(page, offset); err != nil {
		return nil, err
	}
	overflow := uint64(native.Uint32(page[12:]))
	if native.Uint64(page) != id || id+overflow >= r.pages {
		return nil, badPage(id)
	}
	if overflow == 0 {
		return page, nil
	}
	page = make([]byte, (1+overflow)*r.pageSize)
	_, err := r.file.ReadAt(page, offset)
	return page, err
}

func kindAndCount(page []byte) (kind uint16, count uint64) {
	return native.Uint16(page[8:]), uint64(native.Uint16(page[10:]))
}

func (r pageReader) checkFreelist() error {
	page, err := r.read(r.freelist)
	if err != nil {
		return err
	}
	kind, count := kindAndCount(page)
	ids := page[pageHeaderSize:]
	if count == longFreelist {
		count, ids = native.Uint64(ids), ids[8:]
	}
	if kind != freelistPage || count > uint64(len(ids))/8 {
		return badPage(r.freelist)
	}
	for i := range count {
		if free := native.Uint64(ids[8*i:]); free < 2 || free >= r.pages {
			return badPage(r.freelist)
		}
	}
	return nil
}

func (r pageReader) checkTree(id uint64) error {
	page, err := r.read(id)
	if err != nil {
		return err
	}
	return r.checkNode(id, page)
}

// checkNode takes a page, or a small bucket that lies inside the page with this id.
func (r pageReader) checkNode(id uint64, node []byte) (err error) {
	if len(node) < pageHeaderSize {
		return badPage(id)
	}
	kind, count := kindAndCount(node)
	isNode := kind == leafPage || kind == branchPage && count > 0
	if !isNode || pageHeaderSize+count*elementSize > uint64(len(node)) {
		return badPage(id)
	}
	for i := uint64(0); i < count && err == nil; i++ {
		element := node[pageHeaderSize+i*elementSize:]
		if kind == branchPage {
			err = r.checkBranch(id, element)
		} else {
			err = r.checkLeaf(id, element)
		}
	}
	return err
}

// field returns one of an element's 32-bit numbers. Its offsets count from its own start.
func field(element []byte, i int) uint64 { return uint64(native.Uint32(element[4*i:])) }

func (r pageReader) checkBranch(id uint64, element []byte) error {
	if keyEnd := field(element, 0) + field(element, 1); keyEnd > uint64(len(element)) {
		return badPage(id)
	}
	return r.checkTree(native.Uint64(element[8:]))
}

func (r pageReader) checkLeaf(id uint64, element []byte) error {
	start := field(element, 1) + field(element, 2)
	end := start + field(element, 3)
	if end > uint64(len(element)) || field(element, 1) == 0 {
		return badPage(id)
	}
	switch value := element[start:end]; {
	case field(element, 0)&bucketElement == 0:
		return nil
	case len(value) < bucketHeaderSize:
		return badPage(id)
	case native.Uint64(value) == 0:
		return r.checkNode(id, value[bucketHeaderSize:])
	default:
		return r.checkTree(native.Uint64(value))
	}
}
