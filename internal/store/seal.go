package store

import (
	"hash/crc32"

	"go.etcd.io/bbolt"
)

// The seal is the number of the commit that wrote it, and the sum of every record's checksum. Without it one changed
// byte could lift a block, since bbolt checks no content. A writer that knows of no seal leaves it stale, not wrong.
var sealKey = []byte("seal")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(key, value []byte) int64 {
	return int64(crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, value))
}

// readSeal returns the sum that a commit left, if it left one.
func readSeal(tx *bbolt.Tx, commit int) (sum int64, sealed bool) {
	seal := tx.Bucket(metaBucket).Get(sealKey)
	if len(seal) != 16 || readInt(seal) != int64(commit) {
		return 0, false
	}
	return readInt(seal[8:]), true
}

// update commits a change with its seal.
func (e *Embedded) update(change func(file) error) error {
	return e.db.Update(func(tx *bbolt.Tx) error {
		sum, sealed := readSeal(tx, tx.ID()-1)
		if !sealed {
			sum = e.openingSum
		}
		f := at(tx)
		f.sum = &sum
		if err := change(f); err != nil {
			return err
		}
		tx.OnCommit(func() { e.torn.Store(false) })
		return tx.Bucket(metaBucket).Put(sealKey, appendInt(appendInt(nil, int64(tx.ID())), sum))
	})
}

// set stores a record. The caller has taken any that it replaces out of the sum.
func (f file) set(bucket *bbolt.Bucket, key, value []byte) error {
	*f.sum += checksum(key, value)
	return bucket.Put(key, value)
}

// unset deletes a record, given its value.
func (f file) unset(bucket *bbolt.Bucket, key, value []byte) error {
	*f.sum -= checksum(key, value)
	return bucket.Delete(key)
}
