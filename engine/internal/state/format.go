package state

import "github.com/kafka-mirror/terraform-provider-kafka/engine/api"

// The formats of a value. An older release drops a field that it does not know when it rewrites a record, and acts as
// if it were unset. Where that does harm, the record has a later format, which that release refuses to read.
const (
	// firstFormat is that of every record which needs no later one, so that a downgrade stays possible.
	firstFormat = 1
	// Format is the newest that this release reads and writes.
	Format = 2
)

// formatted is a record whose format depends on the fields that it holds.
type formatted interface{ format() int }

func formatIf(needsNewest bool) int {
	if needsNewest {
		return Format
	}
	return firstFormat
}

// An engine that ignored a config override would put the source's retention back, and so delete records.
// One that ignored a prefix would stop every copy, and start another under the source's name.
func (m Mirror) format() int {
	return formatIf(restricted(m.Spec.Source) || m.Spec.ReplicationFactor != 0 || len(m.Spec.ConfigOverrides) > 0 || m.Spec.SyncClientQuotas || m.Spec.Renames())
}

// restricted reports a source that an older engine would reach in a way that its owner has ruled out: past the proxy,
// at an advertised address that may be another cluster's, or over an older TLS. A client ID or a rack is harmless to lose.
func restricted(source api.Source) bool {
	return source.Proxy != nil || len(source.BrokerAddresses) > 0 || source.TLS != nil && source.TLS.MinVersion == api.TLS13
}

func (t Topic) format() int {
	return formatIf(t.Spec.ReplicationFactor != 0 || len(t.Spec.Overrides()) > 0 || t.SourceName != "")
}
