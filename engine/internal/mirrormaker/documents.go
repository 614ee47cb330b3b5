package mirrormaker

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/kafka/clientprops"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state/secrets"
)

const classKey = "connector.class"

// document is an mm2.properties, or one connector's config.
type document struct {
	name     string
	settings config
}

func newDocument(path string, properties []clientprops.Property) *document {
	d := &document{name: path, settings: config{}}
	for _, p := range properties {
		d.settings[p.Key] = &setting{Property: p}
	}
	if name := d.settings.peek("name", ""); d.isConnector() && legalAlias.MatchString(name) {
		d.name = path + ", connector " + name
	}
	return d
}

func (d *document) isConnector() bool { return d.settings[classKey] != nil }

var (
	looksLikeJSON = regexp.MustCompile(`^\s*[{\[]`)
	// quotedClass finds JSON after a comment or another line that spoils it.
	quotedClass       = regexp.MustCompile(`(?m)^[\s{]*"connector\.class"`)
	looksLikeResource = regexp.MustCompile(`(?m)^apiVersion:`)
	// joinedSecret matches a value that has swallowed a line with a secret.
	joinedSecret = regexp.MustCompile(`(?i)(password|secret|jaas\.config|keystore\.key)\s*=`)
	holdsSecrets = regexp.MustCompile(`(?i)password|secret|jaas`)
)

func readDocuments(path string, data []byte) ([]*document, error) {
	switch text := secrets.Text(data); {
	case looksLikeJSON.MatchString(text), quotedClass.MatchString(text):
		return readJSON(path, text)
	case looksLikeResource.MatchString(text):
		return nil, errors.New("this is a Kubernetes resource; give what its Connect cluster answers to GET /connectors?expand=info")
	}
	properties, err := clientprops.Parse(data, func(key string) bool { return key == "clusters" || sharedKeys.MatchString(key) })
	if err != nil {
		return nil, err
	}
	for _, p := range properties {
		switch {
		case strings.HasPrefix(p.Value, "->"):
			return nil, fmt.Errorf("the key of a flow from %s has a space before its arrow, so MirrorMaker does not read it; remove the spaces", p.Key)
		case joinedSecret.MatchString(p.Value) && !holdsSecrets.MatchString(p.Key):
			return nil, fmt.Errorf("%s seems to run on into a line with a secret; remove the backslash at its end", p.Key)
		}
	}
	return []*document{newDocument(path, properties)}, nil
}

// readJSON takes any number of values, as from several files or requests.
func readJSON(path, text string) (documents []*document, err error) {
	for decoder := json.NewDecoder(strings.NewReader(text)); ; {
		var value json.RawMessage
		switch err := decoder.Decode(&value); {
		case errors.Is(err, io.EOF) && len(documents) > 0:
			return documents, nil
		case errors.Is(err, io.EOF):
			return nil, errors.New("the JSON holds no object with " + classKey)
		case err != nil:
			// The library's message quotes the text.
			at := int64(len(text))
			if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
				at = min(syntax.Offset, at)
			}
			return nil, fmt.Errorf("this is not valid JSON near line %d; look for a missing quote or brace, a comment, a comma too many or a single backslash",
				1+strings.Count(text[:at], "\n"))
		}
		found, err := connectorsIn(path, value, 0)
		if err != nil {
			return nil, err
		}
		documents = append(documents, found...)
	}
}

// deepestConfig is how far down Connect's API has a config, in an array of its answers.
const deepestConfig = 4

// connectorsIn finds the configs in each form of Connect's API: bare, beside a name, in an array, or by name under info.
func connectorsIn(path string, value json.RawMessage, depth int) (documents []*document, err error) {
	var object map[string]json.RawMessage
	var inner []json.RawMessage
	if depth > deepestConfig || json.Unmarshal(value, &object) != nil && json.Unmarshal(value, &inner) != nil {
		return nil, nil
	}
	var config map[string]json.RawMessage
	if object["name"] != nil && json.Unmarshal(object["config"], &config) == nil && config[classKey] != nil {
		config["name"], object = object["name"], config
	}
	if object[classKey] != nil {
		d, err := readConnector(path, object)
		return []*document{d}, err
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		inner = append(inner, object[key])
	}
	for _, value := range inner {
		found, err := connectorsIn(path, value, depth+1)
		if err != nil {
			return nil, err
		}
		documents = append(documents, found...)
	}
	return documents, nil
}

func readConnector(path string, object map[string]json.RawMessage) (*document, error) {
	var properties []clientprops.Property
	for key, value := range object {
		var text string
		switch {
		case bytes.Equal(value, []byte("null")):
			continue
		case looksLikeJSON.Match(value):
			return nil, fmt.Errorf("%s is a list or an object; Connect takes one string, with commas between the items", key)
		case json.Unmarshal(value, &text) != nil:
			// Connect takes a number or a Boolean as its text.
			text = string(value)
		}
		properties = append(properties, clientprops.Property{Key: key, Value: strings.TrimSpace(text)})
	}
	return newDocument(path, properties), nil
}
