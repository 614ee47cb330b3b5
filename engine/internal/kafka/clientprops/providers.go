package clientprops

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state/secrets"
)

// reference is ${provider:path:key} or ${provider:key}.
var reference = regexp.MustCompile(`\$\{([^}:]*):(?:([^}]*):)?([^}:]*)\}`)

// resolveReferences does the work of Kafka's config providers, in the process that reads the file.
// As in Kafka, a reference to a provider that is not declared stays as it is: it may be a password.
func (s *settings) resolveReferences() {
	classes := map[string]string{}
	for _, name := range splitList(s.take("config.providers")) {
		classes[name] = SimpleName(s.take("config.providers." + name + ".class"))
	}
	for _, key := range s.values.Keys() {
		value, _ := s.values.Get(key)
		s.values.MustSet(key, reference.ReplaceAllStringFunc(value, func(text string) string {
			parts := reference.FindStringSubmatch(text)
			if class, declared := classes[parts[1]]; declared {
				return s.provide(key, parts[1], class, parts[2], parts[3])
			}
			s.warnf("%s holds ${...} of a provider that config.providers does not list, and is taken literally", key)
			return text
		}))
	}
}

func (s *settings) provide(key, provider, class, path, name string) string {
	switch class {
	case "EnvVarConfigProvider":
		value, set := os.LookupEnv(name)
		if !set {
			s.failf("%s refers to the variable %s, which is not set", key, name)
		}
		return value
	case "DirectoryConfigProvider":
		return strings.TrimSpace(secrets.Text(s.file(key, filepath.Join(path, name))))
	case "FileConfigProvider":
		other, err := parse(s.file(key, path))
		if err != nil {
			s.failf("%s refers to %s: %w", key, path, err)
			return ""
		}
		value, found := other.lookup(name)
		if !found {
			s.failf("%s refers to the key %s, which %s does not have", key, name, path)
		}
		return value
	default:
		s.failf("config.providers.%s.class must be Kafka's FileConfigProvider, DirectoryConfigProvider or EnvVarConfigProvider", provider)
		return ""
	}
}
