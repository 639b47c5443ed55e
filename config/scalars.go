package config

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // Minimal images have no zone files.
)

// Duration is a length of time with a unit, such as 250ms, 30s, 5m or 24h.
type Duration time.Duration

// UnmarshalText reads a duration.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil || parsed < 0 {
		return errors.New("write a duration with a unit, such as 500ms, 30s, 5m or 24h")
	}
	*d = Duration(parsed)
	return nil
}

// Std returns the duration as the standard library's type.
func (d Duration) Std() time.Duration { return time.Duration(d) }

// String spells the duration as people write it: 1m, not 1m0s.
func (d Duration) String() string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.Std().String())
}

// Size is a number of bytes, with or without KiB, MiB or GiB.
type Size int

var sizeUnits = []struct {
	suffix string
	bytes  Size
}{{"GiB", 1 << 30}, {"MiB", 1 << 20}, {"KiB", 1 << 10}, {"", 1}}

// UnmarshalText reads a size.
func (s *Size) UnmarshalText(text []byte) error {
	for _, unit := range sizeUnits {
		digits, found := strings.CutSuffix(string(text), unit.suffix)
		n, err := strconv.Atoi(strings.ReplaceAll(strings.TrimSpace(digits), "_", ""))
		if found && err == nil && n >= 0 && n <= math.MaxInt/int(unit.bytes) {
			*s = Size(n) * unit.bytes
			return nil
		}
	}
	return errors.New("write a whole number of bytes, KiB, MiB or GiB, such as 8MiB")
}

func (s Size) String() string {
	for _, unit := range sizeUnits[:3] {
		if s > 0 && s%unit.bytes == 0 {
			return fmt.Sprintf("%d %s", s/unit.bytes, unit.suffix)
		}
	}
	return fmt.Sprintf("%d bytes", s)
}

// Path is a file's path. A relative one starts at the config file's folder.
type Path string

// Date is a day, as YYYY-MM-DD.
type Date string

// UnmarshalText reads a date.
func (d *Date) UnmarshalText(text []byte) error {
	if _, err := time.Parse(time.DateOnly, string(text)); err != nil {
		return errors.New("write a date as YYYY-MM-DD")
	}
	*d = Date(text)
	return nil
}

// Zone is an IANA time zone. The zero Zone is UTC.
type Zone struct{ location *time.Location }

// UnmarshalText reads a zone's name.
func (z *Zone) UnmarshalText(text []byte) (err error) {
	z.location, err = time.LoadLocation(string(text))
	// Local is the machine's zone, on which replicas can disagree.
	if err != nil || len(text) == 0 || string(text) == "Local" {
		return errors.New("write an IANA time zone, such as Europe/Berlin")
	}
	return nil
}

// Location returns the zone as the standard library's type.
func (z Zone) Location() *time.Location {
	if z.location == nil {
		return time.UTC
	}
	return z.location
}

// Instant is a point in time.
type Instant struct{ At time.Time }

// UnmarshalText reads RFC 3339, also with a space for its T as YAML allows.
func (i *Instant) UnmarshalText(text []byte) (err error) {
	if i.At, err = time.Parse(time.RFC3339, strings.Replace(string(text), " ", "T", 1)); err != nil {
		return errors.New("write a time with its zone, such as 2030-01-31T09:00:00+01:00")
	}
	return nil
}
