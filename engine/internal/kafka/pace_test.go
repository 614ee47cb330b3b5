package kafka

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// quotaModel computes throttle times as Kafka does with its default window.
type quotaModel struct {
	mu      sync.Mutex
	quota   float64
	samples []quotaSample
	total   int
	longest time.Duration
	// lastAt is the time of the last request, and longestGap the longest between two.
	lastAt     time.Time
	longestGap time.Duration
}

type quotaSample struct {
	first, last time.Time
	bytes       int
}

func (m *quotaModel) take(bytes int) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	for len(m.samples) > 0 && now.Sub(m.samples[0].last) >= 11*time.Second {
		m.samples = m.samples[1:]
	}
	if n := len(m.samples); n == 0 || now.Sub(m.samples[n-1].first) >= time.Second {
		m.samples = append(m.samples, quotaSample{first: now})
	}
	current := &m.samples[len(m.samples)-1]
	current.last, current.bytes = now, current.bytes+bytes
	m.total, m.longestGap, m.lastAt = m.total+bytes, max(m.longestGap, now.Sub(m.lastAt)), now
	if m.quota == 0 {
		return 0
	}
	sum, window := 0, now.Sub(m.samples[0].first)
	for _, sample := range m.samples {
		sum += sample.bytes
	}
	if window < 10*time.Second {
		window = 10*time.Second + window%time.Second
	}
	throttle := max(time.Duration(float64(sum)/m.quota*float64(time.Second))-window, 0)
	m.longest = max(m.longest, throttle)
	return throttle
}

const modelTrip = 10 * time.Millisecond

// saturate has three mirrors send an endless backlog for a while, and returns the bytes a second.
func (m *quotaModel) saturate(p *pace, batchBytes int, d time.Duration) float64 {
	m.total, m.longest, m.lastAt, m.longestGap = 0, 0, time.Now(), 0
	ctx, cancel := context.WithTimeout(context.Background(), d)
	defer cancel()
	var workers sync.WaitGroup
	for range 3 * connections {
		workers.Go(func() {
			for ctx.Err() == nil {
				if f := p.begin(ctx, func(limit int) int { return max(min(limit, maxProduceSize)/batchBytes, 1) * batchBytes }); f != nil {
					time.Sleep(modelTrip)
					p.end(f, true, m.take(f.bytes))
				}
			}
		})
	}
	workers.Wait()
	return float64(m.total) / d.Seconds()
}

const fullSpeed = 3 * connections * maxProduceSize * float64(time.Second/modelTrip)

func TestWithoutAQuotaThePaceCostsAFewRoundTrips(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, p := &quotaModel{}, new(Paces).of(1)
		m.saturate(p, 1<<20, 12*modelTrip)
		if rate := m.saturate(p, 1<<20, time.Minute); rate < fullSpeed {
			t.Errorf("the rate is %.0f of %.0f", rate, fullSpeed)
		}
	})
}

func TestThePaceUsesAQuotaWithShortThrottles(t *testing.T) {
	for _, quota := range []int{256 << 10, 10 << 20, 200 << 20} {
		for _, batchBytes := range []int{16 << 10, 256 << 10, 1 << 20} {
			synctest.Test(t, func(t *testing.T) {
				m, p := &quotaModel{quota: float64(quota)}, new(Paces).of(1)
				if m.saturate(p, batchBytes, time.Minute); m.longest > quotaWindow {
					t.Errorf("quota %d, batches of %d: an early throttle lasts %s", quota, batchBytes, m.longest)
				}
				share := m.saturate(p, batchBytes, 10*time.Minute) / m.quota
				t.Logf("quota %d, batches of %d: %.2f of the quota, throttles up to %s, gaps up to %s", quota, batchBytes, share, m.longest, m.longestGap)
				if limit := 3*time.Second + time.Duration(batchBytes/quota)*time.Second; share < 0.9 || share > 1.2 || m.longestGap > limit {
					t.Errorf("that is not a steady copy at the quota")
				}
				m.quota = 0
				m.saturate(p, batchBytes, paceLasts+quotaWindow)
				if rate := m.saturate(p, batchBytes, time.Second); rate < fullSpeed {
					t.Errorf("after the quota's removal the rate is %.0f of %.0f", rate, fullSpeed)
				}
			})
		}
	}
}

func TestAnUnansweredRequestHoldsUpOthersOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, began := new(Paces).of(1), time.Now()
		for range 2 {
			p.begin(t.Context(), func(limit int) int { return limit })
		}
		if waited := time.Since(began); waited != suspectAfter {
			t.Errorf("the second request waited %s", waited)
		}
	})
}
