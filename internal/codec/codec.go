// Package codec encodes and decodes toolpin's own types as JSON, with sonic.
// Text from a client or a server goes through package strictjson instead.
package codec

import (
	"errors"
	"fmt"
	"io"

	"github.com/bytedance/sonic"
	"github.com/bytedance/sonic/decoder"
	"github.com/bytedance/sonic/encoder"
)

// standard reads and writes what encoding/json does, which is the format of all that is stored.
var (
	standard = sonic.ConfigStd
	pretty   = sonic.Config{SortMapKeys: true, CompactMarshaler: true, ValidateString: true}.Froze()
	exact    = sonic.Config{CopyString: true, ValidateString: true, DisallowUnknownFields: true}.Froze()
)

// Marshal is for a value with parts from outside, such as a time, which may have no JSON form.
func Marshal(value any) ([]byte, error) { return standard.Marshal(value) }

// MustMarshal is for a value that always has one.
func MustMarshal(value any) []byte { return must(Marshal(value)) }

// Append is [MustMarshal] for a hot path. It writes in place, and passes on invalid UTF-8 and HTML's characters as they are.
func Append(dst []byte, value any) []byte {
	err := encoder.EncodeInto(&dst, value, encoder.NoValidateJSONMarshaler)
	return must(dst, err)
}

// Pretty is [MustMarshal] for people to read. It ends with a line feed.
func Pretty(value any) []byte { return append(must(pretty.MarshalIndent(value, "", "  ")), '\n') }

func must(text []byte, err error) []byte {
	if err != nil {
		panic("codec: " + err.Error())
	}
	return text
}

// Unmarshal ignores keys that the type lacks.
func Unmarshal(text []byte, into any) error { return withoutText(standard.Unmarshal(text, into)) }

// UnmarshalExact refuses them.
func UnmarshalExact(text []byte, into any) error { return withoutText(exact.Unmarshal(text, into)) }

// Write writes the value as one line, in one piece.
func Write(w io.Writer, value any) error {
	text, err := Marshal(value)
	if err == nil {
		_, err = w.Write(append(text, '\n'))
	}
	return err
}

// Read is [Unmarshal] for all that r holds.
func Read(r io.Reader, into any) error {
	text, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	return Unmarshal(text, into)
}

// withoutText leaves out sonic's quote of the text, which can be a key or a caller's data.
func withoutText(err error) error {
	if syntax, ok := errors.AsType[decoder.SyntaxError](err); ok {
		return fmt.Errorf("not JSON at byte %d: %s", syntax.Pos, syntax.Message())
	}
	if mismatch, ok := errors.AsType[*decoder.MismatchTypeError](err); ok {
		return fmt.Errorf("the JSON value at byte %d is no %s", mismatch.Pos, mismatch.Type)
	}
	return err
}
