package resources_test

import (
	"errors"
	"flag"
	"log"
	"os"
	"testing"
)

func TestMain(m *testing.M) {
	// terraform-plugin-testing passes this process's environment on to Terraform and the provider.
	err := errors.Join(os.Setenv("CHECKPOINT_DISABLE", "1"), os.Unsetenv("KAFKA_MIRROR_TOKEN"), flag.Set("rapid.seed", "1279"))
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(m.Run())
}
