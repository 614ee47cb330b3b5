package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

// copyFlags say how copies differ from their sources.
type copyFlags api.CopySettings

func (f *copyFlags) register(cmd *cobra.Command, whose string) {
	cmd.Flags().Var(replicationFactor{&f.ReplicationFactor}, "replication-factor", "the `NUMBER` of replicas with which "+whose+" are created")
	cmd.Flags().Var(overrideList{&f.ConfigOverrides}, "config-override",
		"a topic config that "+whose+" have in place of the source's, as `NAME=VALUE`; it may be repeated")
}

// replicationFactor is a flag that refuses 0, which the engine would take for unset.
type replicationFactor struct{ value *int16 }

func (replicationFactor) Type() string   { return "number" }
func (replicationFactor) String() string { return "" }

func (f replicationFactor) Set(text string) error {
	factor, err := strconv.ParseInt(text, 10, 16)
	if err != nil || factor < 1 {
		return errors.New("give a number of replicas, such as 3")
	}
	*f.value = int16(factor)
	return nil
}

// overrideList is a flag that may be repeated, with one config each time. The engine checks the values.
type overrideList struct{ overrides *api.ConfigOverrides }

func (overrideList) Type() string   { return "config" }
func (overrideList) String() string { return "" }

func (f overrideList) Set(text string) error {
	name, value, found := strings.Cut(text, "=")
	if name = strings.TrimSpace(name); !found {
		return errors.New("write NAME=VALUE, such as retention.ms=86400000")
	}
	if _, repeated := (*f.overrides)[name]; repeated {
		return fmt.Errorf("%s is given twice", name)
	}
	if *f.overrides == nil {
		*f.overrides = api.ConfigOverrides{}
	}
	(*f.overrides)[name] = strings.TrimSpace(value)
	return nil
}

// settingFlags are the settings of a proposed mirror that its properties file has no keys for.
type settingFlags struct {
	copies copyFlags
	quotas bool
	names  prefixFlags
}

func (f *settingFlags) register(cmd *cobra.Command) {
	f.copies.register(cmd, "the mirror's copies")
	f.names.register(cmd)
	cmd.Flags().BoolVar(&f.quotas, "sync-client-quotas", false, "copy the client quotas of the users who may use the mirrored topics")
}

func (f *settingFlags) applyTo(spec *api.MirrorSpec) {
	spec.ReplicationFactor, spec.ConfigOverrides, spec.SyncClientQuotas = f.copies.ReplicationFactor, f.copies.ConfigOverrides, f.quotas
	f.names.applyTo(spec)
}

func (f *settingFlags) given() bool {
	return f.copies.ReplicationFactor != 0 || f.copies.ConfigOverrides != nil || f.quotas || f.names != prefixFlags{}
}
