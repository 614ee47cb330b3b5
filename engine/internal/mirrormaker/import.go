// Package mirrormaker turns the configuration of MirrorMaker 2 into Terraform.
//
// It selects no topic and no group that MirrorMaker would leave out. Where it cannot tell which those
// are, the selection becomes a variable without a default. It opens no file that the configuration names,
// and no note or error quotes a value that may be a secret.
package mirrormaker

import (
	"errors"
	"fmt"
	"strings"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state/secrets"
)

// Result is an imported configuration.
type Result struct {
	// Terraform is a root module.
	Terraform string `json:"terraform"`
	Notes     []Note `json:"notes"`
	// Mirrors is what the module declares.
	Mirrors []Mirror `json:"-"`
}

// Note tells of settings that were not carried over, or that work differently here.
type Note struct {
	// Subject is a mirror, a connector or a file.
	Subject string   `json:"subject"`
	Keys    []string `json:"keys,omitempty"`
	Text    string   `json:"text"`
}

func (n Note) String() string {
	if len(n.Keys) == 0 {
		return n.Subject + ": " + n.Text
	}
	return n.Subject + ": " + strings.Join(n.Keys, ", ") + ": " + n.Text
}

// Mirror is what a flow becomes.
type Mirror struct {
	Name string
	// Spec holds no secret. A value that the user must supply is [clientprops.Elsewhere].
	Spec        api.MirrorSpec
	destination destination
}

// destination tells target clusters apart. Connectors may give different ones the same alias.
type destination struct{ alias, servers string }

// Import reads files that each hold an mm2.properties, or the configs of connectors.
func Import(paths ...string) (Result, error) {
	var documents []*document
	for _, path := range paths {
		data, err := secrets.ReadFile(path)
		if err != nil {
			return Result{}, err
		}
		read, err := readDocuments(path, data)
		if err != nil {
			return Result{}, fmt.Errorf("%s: %w", path, err)
		}
		documents = append(documents, read...)
	}
	flows, notes, err := findFlows(documents)
	if err != nil {
		return Result{}, err
	}
	if len(flows) == 0 {
		return Result{}, noFlows(notes)
	}

	result, taken := Result{Notes: append([]Note{}, notes...)}, names{}
	for _, f := range flows {
		t := translation{flow: f, name: taken.unique(f.source+"-to-"+f.target, "-")}
		mirror, err := t.mirror()
		if err != nil {
			return Result{}, fmt.Errorf("%s: %w", f.origin, err)
		}
		result.Mirrors, result.Notes = append(result.Mirrors, mirror), append(result.Notes, t.notes...)
	}
	for _, d := range documents {
		result.Notes = append(result.Notes, d.leftovers()...)
	}
	result.Terraform = render(result.Mirrors)
	return result, nil
}

func noFlows(notes []Note) error {
	faults := []error{errors.New("no flow is enabled: give an mm2.properties with SOURCE->TARGET.enabled = true, or the config of a MirrorSourceConnector")}
	for _, note := range notes {
		faults = append(faults, errors.New(note.String()))
	}
	return errors.Join(faults...)
}

// names holds those that are in use.
type names map[string]bool

// unique takes the name, or else the name with the first free number.
func (n names) unique(name, separator string) string {
	free := name
	for i := 2; n[free]; i++ {
		free = fmt.Sprint(name, separator, i)
	}
	n[free] = true
	return free
}
