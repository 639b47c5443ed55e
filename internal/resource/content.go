package resource

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"toolpin/internal/strictjson"
)

// Content is the bytes of a file.
type Content struct {
	Bytes string
	// Digest is "sha256:" and the hex SHA-256 of Bytes, as a skill's entry spells it.
	Digest string
}

// NewContent hashes bytes.
func NewContent(bytes string) Content {
	sum := sha256.Sum256([]byte(bytes))
	return Content{bytes, "sha256:" + hex.EncodeToString(sum[:])}
}

// IsText reports whether a person can read the content.
func (c Content) IsText() bool {
	return utf8.ValidString(c.Bytes) && !strings.Contains(c.Bytes, "\x00")
}

// ContentOf returns what a content item carries as its text or its blob. It fails where two hosts could find different bytes.
func ContentOf(item strictjson.Value) (Content, error) {
	if key, name, found := item.LookAlike("uri", "text", "blob", "mimeType", "_meta"); found {
		return Content{}, fmt.Errorf("the key %+q differs from %q only by case", key, name)
	}
	text, blob := item.Get("text"), item.Get("blob")
	if text.Kind() == strictjson.String && isEmpty(blob) {
		return NewContent(text.Text()), nil
	}
	bytes, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(blob.Text(), "=\r\n"))
	if blob.Kind() != strictjson.String || err != nil || !isEmpty(text) && text.Text() != string(bytes) {
		return Content{}, errors.New("a content item must have one text, or one blob in Base64")
	}
	return NewContent(strictjson.View(bytes)), nil
}

// Item is a content item, and the bytes that it carries.
type Item struct {
	Value strictjson.Value
	Content
}

// ItemsOf is [ContentOf] for each of several items.
func ItemsOf(values []strictjson.Value) ([]Item, error) {
	items := make([]Item, len(values))
	for i, v := range values {
		content, err := ContentOf(v)
		if err != nil {
			return nil, err
		}
		items[i] = Item{v, content}
	}
	return items, nil
}

func isEmpty(v strictjson.Value) bool { return !v.IsSet() || v.Raw() == `""` }

var appType = regexp.MustCompile(`(?i)mcp-app|\+skybridge`)

// IsAppType reports whether a content item has a media type that hosts run as an app.
func IsAppType(item strictjson.Value) bool { return appType.MatchString(item.Get("mimeType").Text()) }

// Texts holds the bytes of files by their digests.
type Texts map[string]string

// Add keeps content, unless it is binary.
func (t Texts) Add(c Content) {
	if c.IsText() {
		t[c.Digest] = c.Bytes
	}
}
