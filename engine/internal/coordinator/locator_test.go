package coordinator

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestALateAnswerDoesNotBringBackAFormerCoordinator(t *testing.T) {
	var l locator
	former, successor, now := new(kgo.Broker), new(kgo.Broker), time.Now()
	l.learn(former, now)
	l.learn(successor, now.Add(2*time.Second))
	l.learn(former, now.Add(time.Second))
	if l.known() != successor {
		t.Error("the answer to an earlier lookup replaced that to a later one")
	}
}
