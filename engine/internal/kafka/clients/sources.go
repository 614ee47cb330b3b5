package clients

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"slices"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state/secrets"
)

// Sources opens the source clusters of mirrors. The zero value serves sources without secrets.
type Sources struct {
	Keys    secrets.Keys
	Allowed Allowed
	// StateTopic is the name that a source's own state topic would have.
	StateTopic string
	// Log, if set, takes the clients' warnings.
	Log *slog.Logger
}

// Open returns a stored mirror's source cluster.
func (s *Sources) Open(mirror state.Mirror) (Cluster, error) {
	if mirror.Sourceless() {
		return Cluster{}, fmt.Errorf("the source of mirror %s was lost from the state topic; create the mirror again", mirror.Name)
	}
	stored, err := s.unseal(mirror)
	if err != nil {
		return Cluster{}, fmt.Errorf("mirror %s cannot authenticate to its source: %w; restart the engine with the right key, or give the secrets again", mirror.Name, err)
	}
	source := mirror.Spec.Source.Clone()
	for _, field := range source.SecretFields() {
		*field.Value = stored[field.Name]
	}
	cluster, err := s.cluster(mirror.Name, source)
	return s.Renamed(cluster, mirror.Spec), err
}

func (s *Sources) cluster(name string, source api.Source) (Cluster, error) {
	cluster, err := newCluster(source, s.Allowed)
	if err != nil || s.Log == nil {
		return cluster, err
	}
	return cluster.WithLog(s.Log.With("mirror", name)), nil
}

// Prepared is a requested source, ready to be tried and stored.
type Prepared struct {
	// Public and Secrets are for the mirror's record.
	Public  api.Source
	Secrets []byte
	// Changed reports settings that differ from the stored ones, and so must be tried first.
	Changed bool
	// Cluster is usable unless Unusable says why not, such as a secret that was
	// not given. To store a source that is both changed and unusable forgets its secrets.
	Cluster  Cluster
	Unusable error
}

// Prepare splits a validated source into what is stored. previous is nil for a new mirror.
// An unchanged source is never an error, so that a mirror can be stopped whatever became of the key.
func (s *Sources) Prepare(name string, source api.Source, previous *state.Mirror) (Prepared, error) {
	prepared := Prepared{Public: source.WithoutSecrets()}
	if previous != nil && s.unchanged(source, *previous) {
		prepared.Secrets = previous.Secrets
		prepared.Cluster, prepared.Unusable = s.Open(*previous)
		return prepared, nil
	}
	prepared.Changed = true
	if err := s.Allowed.check(source.SASL); err != nil {
		return Prepared{}, err
	}
	source = source.Clone()
	if fields := source.SecretFields(); s.Keys.Empty() {
		if i := slices.IndexFunc(fields, func(f api.SecretField) bool { return f.Needed || *f.Value != "" }); i >= 0 {
			return Prepared{}, &api.SourceError{Field: fields[i].Name, Message: secrets.ErrNoKey.Error()}
		}
	}
	if prepared.Unusable = s.complete(&source, previous); prepared.Unusable != nil {
		return prepared, nil
	}
	var err error
	if prepared.Cluster, err = s.cluster(name, source); err != nil {
		return Prepared{}, err
	}
	prepared.Secrets, err = s.seal(name, prepared.Public, secretsOf(source))
	return prepared, err
}

func (s *Sources) unchanged(source api.Source, previous state.Mirror) bool {
	// JSON makes no difference between an empty list and none, as the state topic does not.
	if !bytes.Equal(encode(source.WithoutSecrets()), encode(previous.Spec.Source)) {
		return false
	}
	given := secretsOf(source)
	stored, _ := s.unseal(previous)
	maps.DeleteFunc(given, func(name string, value api.Secret) bool { return stored[name] == value })
	return len(given) == 0
}

// complete fills in the secrets that were left out, or says why one must be given.
func (s *Sources) complete(source *api.Source, previous *state.Mirror) error {
	for _, field := range source.SecretFields() {
		if *field.Value != "" {
			continue
		}
		var refusal string
		if *field.Value, refusal = s.kept(field, *source, previous); refusal != "" && field.Needed {
			return &api.SourceError{Field: field.Name, Message: refusal}
		}
	}
	return nil
}

func (s *Sources) kept(field api.SecretField, source api.Source, previous *state.Mirror) (value api.Secret, refusal string) {
	const missing = "is needed to connect, and was not given"
	if previous == nil {
		return "", missing
	}
	stored, err := s.unseal(*previous)
	if err != nil {
		return "", "must be given again: " + err.Error()
	}
	before := previous.Spec.Source.SecretFields()
	i := slices.IndexFunc(before, func(f api.SecretField) bool { return f.Name == field.Name })
	switch {
	case i < 0 || stored[field.Name] == "":
		return "", missing
	case !reflect.DeepEqual(before[i].Version, field.Version):
		return "", "has a new version, and was not given"
	case !reflect.DeepEqual(recipientOf(source), recipientOf(previous.Spec.Source)):
		return "", "must be given again: a stored secret is not sent after a change of the bootstrap servers, the broker addresses, " +
			"the proxy, the trust in the brokers' certificates, the mechanism, the token issuer or the Kerberos realm"
	default:
		return stored[field.Name], ""
	}
}

// encode is for this package's plain structs and maps, which always marshal.
func encode[V api.Source | binding | secretValues](value V) []byte {
	data, _ := json.Marshal(value)
	return data
}
