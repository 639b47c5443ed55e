package pinning

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"toolpin/config"
	"toolpin/internal/printable"
	"toolpin/internal/strictjson"
)

const lockFormat = 1

// Bytes returns the lock file. Equal approvals give equal bytes, and hidden characters are escaped.
func (l *Lock) Bytes() []byte {
	pins := map[string][]string{}
	for _, key := range l.keys() {
		for _, v := range l.pins[key] {
			pins[key.Server] = append(pins[key.Server],
				fmt.Sprintf(`{"kind":%q,"name":%s,"digest":%q,"definition":%s%s}`, key.Kind, strictjson.Quote(key.Name), v.Digest, v.Definition, contractMember(&v.Decision)))
		}
	}
	var servers []string
	for _, name := range l.Servers() {
		var release string
		for _, field := range [][2]string{{"image", string(l.servers[name].Image)}, {"version", l.servers[name].Version}} {
			if field[1] != "" {
				release += fmt.Sprintf("%q:%s,", field[0], strictjson.Quote(field[1]))
			}
		}
		servers = append(servers, fmt.Sprintf(`%s:{%s"pins":[%s]}`, strictjson.Quote(name), release, strings.Join(pins[name], ",")))
	}
	// Not [indented], by which one definition could change the layout of all the others.
	file := reparse(fmt.Sprintf(`{"lockVersion":%d,"servers":{%s}}`, lockFormat, strings.Join(servers, ",")))
	return []byte(printable.Text(string(appendReadable(nil, file, 0))) + "\n")
}

func contractMember(by *Decision) string {
	if by.Contract == "" {
		return ""
	}
	return fmt.Sprintf(`,"contract":{"digest":%s,"terms":%s}`, strictjson.Quote(by.Contract), cmp.Or(by.terms, "{}"))
}

// ReadLock reads and checks a lock file. Its error is a [config.Problems].
func ReadLock(path string) (*Lock, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		problem := config.Problem{File: path, Message: fmt.Sprint("cannot read the lock file: ", errors.Unwrap(err))}
		if errors.Is(err, fs.ErrNotExist) {
			problem.Hint = "write it with `toolpin pins lock SERVER --url URL --file " + path + "`"
		}
		return nil, config.Problems{problem}
	}
	return ParseLock(path, text)
}

// ParseLock is [ReadLock] for text that stands for the file at path. It recomputes every digest.
func ParseLock(path string, text []byte) (*Lock, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	var root strictjson.Value
	if err == nil {
		root, err = strictjson.Parse(text, heldLimits)
	}
	if syntax, ok := errors.AsType[*strictjson.Error](err); ok {
		at := config.Pos{File: path, Line: 1 + bytes.Count(text[:min(syntax.Offset, len(text))], []byte("\n"))}
		return nil, at.Errorf("the lock file is not valid JSON in UTF-8: %v", err)
	}
	lock := new(Lock)
	if err == nil {
		err = lock.read(root)
	}
	if err != nil {
		return nil, config.Pos{File: path}.Errorf("%v", err)
	}
	return lock, nil
}

func (l *Lock) read(root strictjson.Value) error {
	format := root.Get("lockVersion")
	if format.Kind() != strictjson.Number {
		return errors.New("this is no lock file: it has no number under lockVersion; write one with `toolpin pins lock`")
	}
	if strictjson.CanonicalNumber(format.Raw()) != fmt.Sprint(lockFormat) {
		return fmt.Errorf("lockVersion is %s, and this toolpin reads %d; upgrade toolpin", format.Raw(), lockFormat)
	}
	if err := checkFields(root, fields{"lockVersion": strictjson.Number, "servers": strictjson.Object}, "servers"); err != nil {
		return err
	}
	for name, server := range root.Get("servers").Members() {
		if err := l.readServer(strings.Clone(name), server); err != nil {
			return fmt.Errorf("server %q: %w", name, err)
		}
	}
	return nil
}

func (l *Lock) readServer(name string, server strictjson.Value) error {
	if !config.IsServerName(name) {
		return errors.New("that is not a valid server name")
	}
	release := config.Release{Image: config.Image(strings.Clone(server.Get("image").Text())), Version: strings.Clone(server.Get("version").Text())}
	if err := errors.Join(checkFields(server, fields{"image": strictjson.String, "version": strictjson.String, "pins": strictjson.Array}, "pins"), checkRelease(release)); err != nil {
		return err
	}
	l.addServer(name, release)
	for pin := range server.Get("pins").Elements() {
		if err := l.readPin(name, pin); err != nil {
			return fmt.Errorf("pin %.128q: %w", pin.Get("name").Text(), err)
		}
	}
	return nil
}

func (l *Lock) readPin(server string, pin strictjson.Value) error {
	known := fields{"kind": strictjson.String, "name": strictjson.String, "digest": strictjson.String, "definition": strictjson.Absent, "contract": strictjson.Object}
	if err := checkFields(pin, known, "kind", "name", "digest", "definition"); err != nil {
		return err
	}
	kind, definition := slices.Index(kinds, Kind(pin.Get("kind").Text())), pin.Get("definition")
	if kind < 0 {
		return fmt.Errorf("kind must be one of %q", kinds)
	}
	key, err := keyOf(server, kinds[kind], definition)
	if err != nil {
		return err
	}
	if key.Name != pin.Get("name").Text() {
		return fmt.Errorf("its definition is named %q", key.Name)
	}
	digest := DigestOf(key.Kind, definition)
	if string(digest) != pin.Get("digest").Text() {
		return fmt.Errorf("its definition has the digest %s, not the one in the file; undo the edit, or write the file again with `toolpin pins lock`", digest)
	}
	l.add(key, digest, definition)
	return l.readContract(key, pin.Get("contract"))
}

func (l *Lock) readContract(key Key, contract strictjson.Value) error {
	if !contract.Exists() {
		return nil
	}
	if err := checkFields(contract, fields{"digest": strictjson.String, "terms": strictjson.Object}, "digest", "terms"); err != nil {
		return fmt.Errorf("contract: %w", err)
	}
	digest := strings.Clone(contract.Get("digest").Text())
	if slices.ContainsFunc(l.pins[key], func(v Version) bool { return v.Decision.Contract != "" && v.Decision.Contract != digest }) {
		return errors.New("its entries name different contracts; write the file again with `toolpin pins lock`")
	}
	l.bindContract(key, digest, string(strictjson.AppendCanonical(nil, contract.Get("terms"))))
	return nil
}

// checkServers refuses an unregistered name while it could be a slip for a server that is left with first-use trust.
func (l *Lock) checkServers(c *config.Config) error {
	trusted := slices.DeleteFunc(slices.Sorted(maps.Keys(c.Servers)), func(name string) bool {
		return l.names(name) || c.Servers[name].Trust != config.FirstUse
	})
	for _, name := range l.Servers() {
		if c.Servers[name] != nil || len(trusted) == 0 {
			continue
		}
		nearest := slices.MinFunc(trusted, func(a, b string) int {
			return levenshtein.ComputeDistance(name, a) - levenshtein.ComputeDistance(name, b)
		})
		return config.Problems{{
			File:    string(c.Pins.LockFile),
			Message: fmt.Sprintf("the config has no server %q, while %q is not in the lock file and would be trusted on first use", name, nearest),
			Hint:    fmt.Sprintf("did you mean %q? Rename %q in the lock file, or delete it there", nearest, name),
		}}
	}
	return nil
}

// fields gives the JSON type of each key that an object may have. Absent stands for any type.
type fields map[string]strictjson.Kind

func checkFields(object strictjson.Value, known fields, required ...string) error {
	for key, value := range object.Members() {
		if kind, ok := known[key]; !ok {
			return fmt.Errorf("unknown key %.128q", key)
		} else if kind != strictjson.Absent && kind != value.Kind() {
			return fmt.Errorf("%s must be a JSON %s, not %s", key, kind, value.Kind())
		}
	}
	for _, key := range required {
		if !object.Get(key).IsSet() {
			return fmt.Errorf("%s is missing", key)
		}
	}
	return nil
}
