package state

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
)

// keyVersion is apart from Format because compaction matches keys byte for
// byte: a value of a new format must replace the old one under the same key.
const keyVersion = "v1"

// ErrNewer marks a record that only a later release can read.
var ErrNewer = errors.New("a newer kafka-mirror wrote it; upgrade this one")

type envelope struct {
	Format int             `json:"format"`
	Record json.RawMessage `json:"record"`
}

// String returns the key as the state topic holds it.
func (k Key) String() string {
	return strings.Join([]string{keyVersion, k.Table, url.PathEscape(string(k.Home)), url.PathEscape(k.Name)}, "/")
}

// Encode returns the change's value as the state topic holds it; nil is a removal.
func (c Change) Encode() ([]byte, error) {
	if c.value == nil {
		return nil, nil
	}
	record, err := c.value.encode()
	if err != nil {
		return nil, fmt.Errorf("encode state record %q: %w", c.Key, err)
	}
	return fmt.Appendf(nil, `{"format":%d,"record":%s}`, c.value.format(), record), nil
}

// Alters reports whether the change differs from what the reader holds.
func (c Change) Alters(r Reader) bool {
	held, _ := r.get(c.Key)
	before, errBefore := Change{c.Key, held}.Encode()
	after, errAfter := c.Encode()
	return errBefore != nil || errAfter != nil || !bytes.Equal(before, after)
}

// Decode reads a record of the state topic. Its error names the record.
func Decode(key, data []byte) (Change, error) {
	k, err := parseKey(string(key))
	var v value
	if err == nil && data != nil {
		v, err = decodeValue(k.Table, data)
	}
	if err != nil {
		return Change{}, fmt.Errorf("state record %q: %w", key, err)
	}
	return Change{k, v}, nil
}

func parseKey(text string) (Key, error) {
	parts := strings.Split(text, "/")
	if parts[0] != keyVersion && len(parts) > 1 && strings.HasPrefix(text, "v") {
		return Key{}, fmt.Errorf("its key has version %q: %w", parts[0], ErrNewer)
	}
	if len(parts) == 4 {
		home, errHome := url.PathUnescape(parts[2])
		name, errName := url.PathUnescape(parts[3])
		if k := (Key{parts[1], Home(home), name}); errHome == nil && errName == nil && k.String() == text {
			return k, nil
		}
	}
	return Key{}, errors.New("its key is not one of kafka-mirror's")
}

func decodeValue(table string, data []byte) (value, error) {
	decode, known := decoders[table]
	if !known {
		return nil, fmt.Errorf("its table %q is unknown: %w", table, ErrNewer)
	}
	var e envelope
	switch err := json.Unmarshal(data, &e); {
	case err != nil || e.Format < firstFormat:
		return nil, errors.New("its value is not one of kafka-mirror's")
	case e.Format > Format:
		return nil, fmt.Errorf("it has format %d, and this release reads up to %d: %w", e.Format, Format, ErrNewer)
	}
	return decode(e.Record)
}
