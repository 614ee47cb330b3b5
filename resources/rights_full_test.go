//go:build full

package resources_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/enginetest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/kafkatest"
)

const engineLogin = `security.protocol=SASL_PLAINTEXT
sasl.mechanism=SCRAM-SHA-512
sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required username="engine" password="engine-password";
`

func TestAnEngineThatLosesItsRightsDropsNothingFromTheState(t *testing.T) {
	t.Parallel()
	destination := kafkatest.Start(t, kafkatest.Secured())
	destination.SetUser(t, "engine", "engine-password")
	grant := func(acls *kadm.ACLBuilder) {
		t.Helper()
		results, err := destination.Admin(t).CreateACLs(t.Context(), acls.ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpAll))
		for _, result := range results {
			err = errors.Join(err, result.Err)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	grant(kadm.NewACLs().Allow("User:engine").Topics("*").Groups("*").TransactionalIDs("*").Clusters())
	login := filepath.Join(t.TempDir(), "engine.properties")
	if err := os.WriteFile(login, []byte(engineLogin), 0o600); err != nil {
		t.Fatal(err)
	}
	f := newFixtureFor(t, destination, enginetest.Options{
		Bootstrap: strings.Join(destination.Listener(kafkatest.SCRAMListener), ","), Args: []string{"--command-config", login},
	})
	topic := f.mirrorOneTopic(t)

	grant(kadm.NewACLs().Deny("User:engine").Topics(topic))
	f.source.Fill(t, topic, 5)
	f.m.WaitState(t, topic, api.StateFailed)
	f.Apply(t).Empty(t).Warns(t, "Mirroring is failing", topic)
	f.assertInState(t, mirrorAddress, topicAddress)

	grant(kadm.NewACLs().Deny("User:engine").Topics(f.engine.Options.StateTopic))
	f.restartUnready(t)
	f.Run(t, "apply", "-json", "-refresh-only", "-auto-approve").Refuses(t, "The engine is not ready")
	f.assertInState(t, mirrorAddress, topicAddress)
}
