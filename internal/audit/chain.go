package audit

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"hash"
	"strconv"

	"toolpin/internal/codec"
	"toolpin/internal/keyring"
)

const (
	formatVersion = 1
	// A tag is HMAC-SHA-256 cut to 128 bits, in base64url.
	macSize, tagSize = 16, 22

	trailerStart = `,"v":`
	tagStart     = `,"mac":"`
	tagEnd       = `"}`

	// Records and heads have their own keys, so that neither passes as the other.
	recordPurpose = "audit/record"
	headPurpose   = "audit/head"
)

// A tag is a MAC as it stands in a line.
type tag [tagSize]byte

// origin is what a chain's first record follows.
var origin = tag(bytes.Repeat([]byte{'A'}, tagSize))

// A link names one record of one chain.
type link struct {
	chain string
	seq   uint64
	mac   tag
}

// A trailer ends every line. A record's Prev is the MAC of the record before it, and a head's that of record Seq.
type trailer struct {
	Version int    `json:"v"`
	Chain   string `json:"chain"`
	Seq     uint64 `json:"seq"`
	Prev    string `json:"prev"`
	KeyID   uint16 `json:"keyId"`
	MAC     string `json:"mac"`
}

func (t trailer) link() link { return link{t.Chain, t.Seq, tag([]byte(t.MAC))} }
func (t trailer) prev() tag  { return tag([]byte(t.Prev)) }

var (
	errNotRecord = errors.New("the line is not a record of a chain")
	errEdited    = errors.New("the line does not match its MAC: it was edited, or written with another keyring")
	errUnknown   = errors.New("the line cannot be checked")
)

// A signer seals and checks lines. It is not safe for concurrent use.
type signer struct {
	newest uint16
	macs   map[uint16]hash.Hash
	sum    [sha256.Size]byte
}

func newSigner(keys *keyring.Keyring, purpose string) *signer {
	s := &signer{macs: map[uint16]hash.Hash{}}
	for _, key := range keys.Keys {
		s.newest, s.macs[key.ID] = key.ID, hmac.New(sha256.New, key.Derive(purpose))
	}
	return s
}

func (s *signer) tag(mac hash.Hash, text []byte) (t tag) {
	mac.Reset()
	mac.Write(text)
	base64.RawURLEncoding.Encode(t[:], mac.Sum(s.sum[:0])[:macSize])
	return t
}

// seal closes the open object at b[start:] with a trailer that holds at, and returns the line's tag.
func (s *signer) seal(b []byte, start int, at link) ([]byte, tag) {
	b = strconv.AppendUint(append(b, trailerStart...), formatVersion, 10)
	b = append(append(b, `,"chain":"`...), at.chain...)
	b = strconv.AppendUint(append(b, `","seq":`...), at.seq, 10)
	b = append(append(b, `,"prev":"`...), at.mac[:]...)
	b = strconv.AppendUint(append(b, `","keyId":`...), uint64(s.newest), 10)
	t := s.tag(s.macs[s.newest], b[start:])
	return append(append(append(b, tagStart...), t[:]...), tagEnd...), t
}

// extend closes the open object at b[start:] as the record after last, and moves last on to it.
func (s *signer) extend(b []byte, start int, last *link) []byte {
	last.seq++
	b, last.mac = s.seal(b, start, *last)
	return append(b, '\n')
}

// check authenticates a line. With an error other than errNotRecord, the trailer is what the line states.
func (s *signer) check(line []byte) (t trailer, err error) {
	start, end := bytes.LastIndex(line, []byte(trailerStart)), len(line)-len(tagStart)-tagSize-len(tagEnd)
	if start < 0 || end < start || codec.Unmarshal(append([]byte{'{'}, line[start+1:]...), &t) != nil ||
		len(t.Prev) != tagSize || len(t.MAC) != tagSize || string(line[end:]) != tagStart+t.MAC+tagEnd {
		return trailer{}, errNotRecord
	}
	mac := s.macs[t.KeyID]
	switch {
	case t.Version != formatVersion:
		return t, fmt.Errorf("%w: it has format %d, which this release does not know", errUnknown, t.Version)
	case mac == nil:
		return t, fmt.Errorf("%w: it needs key %d, which is not in the keyring", errUnknown, t.KeyID)
	}
	if want := s.tag(mac, line[:end]); !hmac.Equal(want[:], []byte(t.MAC)) {
		return t, errEdited
	}
	return t, nil
}
