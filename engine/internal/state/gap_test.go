package state

import "testing"

func TestTheMarkersOfAnOffsetGapAreNotTakenForWritesOfApplications(t *testing.T) {
	padding := Partition{Stop: &Stop{LogEnd: 5, Gap: &Gap{From: 5, To: 25}}}
	if padding.WrittenSinceStop(25) || !padding.WrittenSinceStop(26) {
		t.Error("a gap whose end is not stored must cover the offsets up to its planned end, and no more")
	}
	cutShort := Partition{Stop: &Stop{LogEnd: 10, Gap: &Gap{From: 5, To: 25, Ended: true}}}
	if cutShort.WrittenSinceStop(10) || !cutShort.WrittenSinceStop(11) {
		t.Error("a gap that has ended must cover the offsets up to its stored end, and no more")
	}
}
