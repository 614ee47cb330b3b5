package clients

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/timing"
)

// secretValues holds a source's secrets by the names of their fields.
type secretValues map[string]api.Secret

func secretsOf(source api.Source) secretValues {
	values := secretValues{}
	for _, field := range source.SecretFields() {
		if *field.Value != "" {
			values[field.Name] = *field.Value
		}
	}
	return values
}

// recipient is every setting that decides who gets to see a source's secrets.
// Its JSON is part of the stored format: a new field must be omitted when empty.
type recipient struct {
	Servers        []string      `json:"servers"`
	TLS            bool          `json:"tls,omitempty"`
	CACert         string        `json:"caCert,omitempty"`
	ServerName     string        `json:"serverName,omitempty"`
	AnyHostname    bool          `json:"anyHostname,omitempty"`
	Mechanism      api.Mechanism `json:"mechanism,omitempty"`
	TokenURL       string        `json:"tokenUrl,omitempty"`
	IssuerCACert   string        `json:"issuerCaCert,omitempty"`
	KerberosConfig string        `json:"kerberosConfig,omitempty"`
	// Principal names the realm, and so the KDC.
	Principal string `json:"principal,omitempty"`

	BrokerAddresses map[string]string `json:"brokerAddresses,omitempty"`
	ProxyURL        string            `json:"proxyUrl,omitempty"`
}

func recipientOf(source api.Source) recipient {
	r := recipient{Servers: slices.Sorted(slices.Values(source.BootstrapServers))}
	if len(source.BrokerAddresses) > 0 {
		r.BrokerAddresses = source.BrokerAddresses
	}
	if source.Proxy != nil {
		r.ProxyURL = source.Proxy.URL
	}
	if t := source.TLS; t != nil {
		r.TLS, r.CACert, r.ServerName, r.AnyHostname = true, t.CACert, t.ServerName, t.SkipHostnameVerification
	}
	auth := source.SASL
	if auth == nil {
		return r
	}
	r.Mechanism = auth.Mechanism
	if auth.OAuth != nil {
		r.TokenURL, r.IssuerCACert = auth.OAuth.TokenURL, auth.OAuth.CACert
	}
	if auth.Kerberos != nil {
		r.KerberosConfig, r.Principal = auth.Kerberos.Config, auth.Username
	}
	return r
}

// binding ties sealed secrets to their record, so that whoever can write the
// state topic can neither lend them to another mirror nor redirect them.
type binding struct {
	Mirror    string    `json:"mirror"`
	Recipient recipient `json:"recipient"`
}

func (s *Sources) seal(name string, source api.Source, values secretValues) ([]byte, error) {
	if len(values) == 0 {
		return nil, nil
	}
	return s.Keys.Seal(encode(values), encode(binding{name, recipientOf(source)}))
}

func (s *Sources) unseal(mirror state.Mirror) (secretValues, error) {
	values := secretValues{}
	if len(mirror.Secrets) == 0 {
		return values, nil
	}
	plain, err := s.Keys.Open(mirror.Secrets, encode(binding{mirror.Name, recipientOf(mirror.Spec.Source)}))
	if err != nil {
		return nil, err
	}
	if json.Unmarshal(plain, &values) != nil {
		return nil, errors.New("the stored secrets cannot be decoded")
	}
	return values, nil
}

// resealInterval is how often the view is searched. A new lease shows in no record, so watching would not do.
const resealInterval = 2 * time.Second

// Reseal moves the secrets of the mirrors whose shard this engine owns to the
// first key, so that an older one can be retired. It returns when ctx ends.
func (s *Sources) Reseal(ctx context.Context, store state.Store, log *slog.Logger) {
	for ; ctx.Err() == nil; _ = timing.Sleep(ctx, resealInterval) {
		for _, mirror := range state.Mirrors.All(store.View()) {
			if done, err := s.reseal(ctx, store, mirror); err != nil && ctx.Err() == nil {
				log.Warn("could not encrypt a mirror's secrets with the current key; trying again", "mirror", mirror.Name, "error", err)
			} else if done {
				log.Info("encrypted a mirror's secrets with the current key", "mirror", mirror.Name, "key", s.Keys.Fingerprints()[0])
			}
		}
	}
}

func (s *Sources) reseal(ctx context.Context, store state.Store, mirror state.Mirror) (done bool, err error) {
	home := state.MirrorHome(mirror.Name)
	lease, held := store.Lease(home)
	if !held || s.Keys.Current(mirror.Secrets) {
		return false, nil
	}
	// Secrets that do not open are left alone; the mirror's status reports them.
	values, _ := s.unseal(mirror)
	sealed, err := s.seal(mirror.Name, mirror.Spec.Source, values)
	if sealed == nil {
		return false, err
	}
	err = lease.Update(ctx, func(tx *state.Tx) error {
		latest, _ := state.Mirrors.Get(tx, home, "")
		// The generation stays: nothing that was asked for has changed.
		if done = bytes.Equal(latest.Secrets, mirror.Secrets); done {
			latest.Secrets = sealed
			state.Mirrors.Put(tx, home, "", latest)
		}
		return nil
	})
	return done && err == nil, err
}
