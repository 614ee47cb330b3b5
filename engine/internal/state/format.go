package state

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
func (m Mirror) format() int {
	return formatIf(m.Spec.ReplicationFactor != 0 || len(m.Spec.ConfigOverrides) > 0 || m.Spec.SyncClientQuotas)
}

func (t Topic) format() int {
	return formatIf(t.Spec.ReplicationFactor != 0 || len(t.Spec.Overrides()) > 0)
}
