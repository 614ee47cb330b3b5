package replication

import (
	"testing"
	"time"
)

func TestLargerBatchesAreMergedOnlyWhereThatProvesFaster(t *testing.T) {
	const turn, turns = 100 * time.Millisecond, 600
	alone := sample{offsets: 1000, batches: 100, rounds: 1, busy: turn, carried: 1 << 20, bytes: 1 << 20}
	overrun := standing{lagging: true, overrun: true, left: 5000}
	long := standing{lagging: true, left: 20_000}
	with := func(change func(*sample)) sample {
		s := alone
		change(&s)
		return s
	}
	for name, c := range map[string]struct {
		passed sample
		at     standing
		// gain is how many times as fast merging is. least and most bound the share of the turns that merge.
		gain, least, most float64
	}{
		"one busy partition":             {alone, overrun, 2, 0.95, 1},
		"merging that is hardly faster":  {alone, overrun, 1.1, 0.01, 0.05},
		"a partition that keeps up":      {alone, standing{}, 2, 0, 0},
		"requests that others fill":      {with(func(s *sample) { s.carried = 10 << 20 }), overrun, 2, 0, 0},
		"a round for each batch":         {with(func(s *sample) { s.carried, s.rounds = 10<<20, s.batches }), overrun, 2, 0.95, 1},
		"a backlog of two seconds":       {alone, long, 2, 0.995, 1},
		"a backlog of half a second":     {alone, standing{lagging: true, left: 5000}, 2, 0, 0},
		"two seconds in shared requests": {with(func(s *sample) { s.carried = 3 << 20 }), long, 2, 0, 0},
		"a slow source":                  {with(func(s *sample) { s.busy = turn / 4 }), overrun, 2, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			var trial trial
			now, merged := time.Unix(1, 0), 0.0
			for range turns {
				written := c.passed
				if trial.decide(c.at, now) {
					written.offsets, merged = int64(c.gain*float64(written.offsets)), merged+1.0/turns
				}
				now = now.Add(turn)
				trial.add(written, now)
			}
			if merged < c.least || merged > c.most {
				t.Errorf("%.0f%% of the turns merged, want %.0f%% to %.0f%%", 100*merged, 100*c.least, 100*c.most)
			}
			if idle := trial; idle.decide(overrun, now.Add(time.Second)) {
				t.Error("a new backlog is merged without a trial")
			}
			if trial.decide(standing{}, now) {
				t.Error("merging goes on after the partition has caught up")
			}
		})
	}
}
