package state

import "github.com/kafka-mirror/terraform-provider-kafka/engine/api"

// Describe puts into a partition's status where it stopped, and what that left behind.
func (s Stop) Describe(row *api.PartitionStatus) {
	row.SourceOffset, row.DestinationOffset, row.LastMirroredOffset = s.SourceOffset, s.LogEnd, new(s.LastMirrored)
	row.SourceSeenAt, row.RecoveryPointAt = s.SourceSeenAt, s.RecoveryPointAt
	if row.Lag = max(s.SourceOffset-s.LastMirrored, 0); s.SourceOffset < 0 || s.Incomparable {
		row.Lag = api.UnknownOffset
	}
	if gap, some := s.Skipped(); some {
		row.OffsetGap = &gap
	}
}

// Incomparable reports a failure after which the two logs' ends say nothing about what has been copied. f may be nil.
func (f *Failure) Incomparable() bool { return f != nil && f.Cause.NeedsRebuild() && f.Offset < 0 }
