package reconciler

import (
	"context"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// closeRequests stores that the requests to recover and to rebuild have been carried out, or needed nothing.
func closeRequests(ctx context.Context, r *records, asked state.Handled) error {
	return r.edit(ctx, func(c *state.Copy) {
		asked.MirrorRecover, asked.MirrorRebuild = max(c.Handled.MirrorRecover, asked.MirrorRecover), max(c.Handled.MirrorRebuild, asked.MirrorRebuild)
		c.Handled = asked
	})
}

// acceptProblems carries out the claim's request, in any desired state and while the partitions are not copying. It
// removes the request in the same transaction, so that it is carried out once.
func acceptProblems(ctx context.Context, r *records) error {
	return r.update(ctx, func(tx *state.Tx, c *state.Copy) {
		claim, _ := state.Topics.Get(tx, r.home, "")
		if claim.MirrorID != r.claim.MirrorID {
			return
		}
		for _, accepted := range claim.Requests.Acknowledge {
			accept(r, c, accepted)
		}
		claim.Requests.Acknowledge = nil
		state.Topics.Put(tx, r.home, "", claim)
	})
}

// accept notes one acknowledged problem in the copy's record. What has happened since its plan stays a problem.
func accept(r *records, c *state.Copy, accepted state.Acknowledgement) {
	switch accepted.Kind {
	case api.ProblemRecordsLost:
		c.AcknowledgedLoss = min(c.AcknowledgedLoss+accepted.Count, lostOffsets(r.partitions()))
	case api.ProblemRecordsDropped:
		// A retention that the user keeps apart from the source's will go on deleting, and is accepted as a whole.
		if c.Retention.Own = !r.copySpec().SyncsRetention(); c.Retention.Own || c.Retention.DroppedOffsets() <= accepted.Count {
			c.Retention = c.Retention.Accept()
		}
	case api.ProblemRetentionRaised:
		c.Retention.RaisedFrom = c.Retention.RaisedTo
	case api.ProblemConfigsNotRestored:
		// Until the stop the engine keeps trying, and needs the originals for that.
		if c.Stopped {
			c.Configs.Held = nil
		}
	case api.ProblemKeylessRecords:
		c.AcknowledgedKeyless += accepted.Count
	case api.ProblemTransactionCut:
		c.CutsAcknowledged = true
	case api.ProblemRecordsLeftOut:
		c.LeftOutAcknowledged = true
	case api.ProblemDivergedAtStop:
		c.DivergenceAcknowledged = true
	case api.ProblemGapIncomplete:
		c.GapsAcknowledged = true
	case api.ProblemSealed:
		c.SealsAcknowledged = true
	case api.ProblemCopiedLate:
		c.Late.AcknowledgedSeconds = min(accepted.Count, c.Late.Seconds())
	default:
	}
}
