package install

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/kafkatest"
	"github.com/kafka-mirror/terraform-provider-kafka/internal/testutil/must"
)

const (
	chart       = "examples/deploy/helm/kafka-mirror"
	helmRelease = "west"
	namespace   = "kafka"
	serviceHost = helmRelease + "." + namespace + ".svc"
	// everything holds the values that turn on each of the chart's objects.
	everything = "--set=image=example.com/kafka-mirror:1,serviceMonitor.enabled=true,alerts.enabled=true"
)

// object holds the fields by which the chart's objects refer to each other.
type object struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string
	Metadata   struct {
		Name   string
		Labels labels
	}
	Spec struct {
		// Selector is labels in a Service, and holds them under matchLabels elsewhere.
		Selector struct {
			MatchLabels labels            `yaml:"matchLabels"`
			Labels      map[string]string `yaml:",inline"`
		}
		ClusterIP   string `yaml:"clusterIP"`
		ServiceName string `yaml:"serviceName"`
		Ports       []struct {
			TargetPort string `yaml:"targetPort"`
		}
		Endpoints []endpoint
		Groups    []ruleGroup
		Template  struct {
			Metadata struct{ Labels labels }
			Spec     struct {
				Containers []container
				Volumes    []struct {
					Name   string
					Secret struct {
						Name string `yaml:"secretName"`
					}
				}
			}
		}
	}
}

type endpoint struct {
	Port, Path, Scheme string
	Authorization      struct{ Credentials secretKey }
	TLS                struct {
		ServerName string `yaml:"serverName"`
		CA         struct{ Secret secretKey }
	} `yaml:"tlsConfig"`
	Relabelings []struct {
		Label       string `yaml:"targetLabel"`
		Replacement string
	}
}

type ruleGroup struct {
	Name  string
	Rules []struct {
		Alert, Expr, For    string
		Labels, Annotations labels
	}
}

type container struct {
	Args      []string
	Env       []reference
	Ports     []port
	Liveness  probe `yaml:"livenessProbe"`
	Readiness probe `yaml:"readinessProbe"`
	Mounts    []struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
}

type (
	labels    map[string]string
	reference struct{ Name string }
	secretKey struct{ Name, Key string }
	port      struct {
		Name   string
		Number int `yaml:"containerPort"`
	}
	probe struct {
		HTTP struct{ Path, Port, Scheme string } `yaml:"httpGet"`
	}
	manifests []object
)

func helm(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "helm", args...)
	// The developer's own cluster and plugins have no part in this.
	cmd.Dir, cmd.Env = checkout, []string{"HOME=" + t.TempDir()}
	return cmd
}

// render returns all of the chart's objects.
func render(t *testing.T, flags ...string) (all manifests) {
	t.Helper()
	text := kafkatest.Output(t, "helm template", helm(t, append([]string{"template", helmRelease, chart, "--namespace=" + namespace, everything}, flags...)...))
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var o object
		err := decoder.Decode(&o)
		if errors.Is(err, io.EOF) {
			return all
		}
		if err != nil || o.APIVersion == "" || o.Kind == "" || o.Metadata.Name == "" {
			t.Fatalf("the chart renders something that is no Kubernetes object: %+v: %v", o, err)
		}
		all = append(all, o)
	}
}

func (m manifests) named(t *testing.T, kind, name string) object {
	t.Helper()
	i := slices.IndexFunc(m, func(o object) bool { return o.Kind == kind && o.Metadata.Name == name })
	if i < 0 {
		t.Fatalf("there is no %s %q", kind, name)
	}
	return m[i]
}

func (o object) container(t *testing.T) container {
	t.Helper()
	containers := o.Spec.Template.Spec.Containers
	if len(containers) != 1 {
		t.Fatalf("%s has %d containers, want 1", o.Metadata.Name, len(containers))
	}
	return containers[0]
}

func TestEveryManifestSelectsTheEnginesAndTheirPort(t *testing.T) {
	t.Parallel()
	all := render(t)
	engines := all.named(t, "StatefulSet", helmRelease)
	pod := engines.container(t)
	for _, o := range []object{
		engines, all.named(t, "PodDisruptionBudget", helmRelease), all.named(t, "Service", helmRelease), all.named(t, "Service", engines.Spec.ServiceName),
	} {
		selector := o.Spec.Selector.MatchLabels
		if o.Kind == "Service" {
			selector = o.Spec.Selector.Labels
		}
		if want := engines.Spec.Template.Metadata.Labels; len(selector) == 0 || !maps.Equal(selector, want) {
			t.Errorf("%s %s selects %v, and the pods have %v", o.Kind, o.Metadata.Name, selector, want)
		}
		for _, p := range o.Spec.Ports {
			if !slices.Contains(pod.Ports, port{p.TargetPort, apiPort}) {
				t.Errorf("%s leads to %q, and the pods have %v", o.Metadata.Name, p.TargetPort, pod.Ports)
			}
		}
	}
	for _, p := range []probe{pod.Liveness, pod.Readiness} {
		if p.HTTP.Scheme != "HTTPS" || !slices.Contains(pod.Ports, port{p.HTTP.Port, apiPort}) {
			t.Errorf("the probe %+v misses the API, which has TLS on %v", p.HTTP, pod.Ports)
		}
	}
}

func TestAPodHasWhatItsArgumentsName(t *testing.T) {
	t.Parallel()
	all := render(t)
	engines := all.named(t, "StatefulSet", helmRelease)
	pod := engines.container(t)

	peers := all.named(t, "Service", engines.Spec.ServiceName)
	advertise := fmt.Sprintf("--advertise=https://$(POD_NAME).%s.$(POD_NAMESPACE).svc:%d", peers.Metadata.Name, apiPort)
	if peers.Spec.ClusterIP != "None" || !slices.Contains(pod.Args, advertise) {
		t.Errorf("engines find each other only through a headless service and %s; got %q", advertise, pod.Args)
	}
	for _, use := range regexp.MustCompile(`\$\((\w+)\)`).FindAllStringSubmatch(strings.Join(pod.Args, " "), -1) {
		if !slices.Contains(pod.Env, reference{use[1]}) {
			t.Errorf("the pod does not set %s", use[1])
		}
	}
	if len(pod.Mounts) != 1 || pod.Mounts[0].Path != settingsDir || engines.Spec.Template.Spec.Volumes[0].Name != pod.Mounts[0].Name {
		t.Errorf("the pod mounts %v, want one of its volumes at %s", pod.Mounts, settingsDir)
	}
}

func TestTheChartPassesHelmsLintAndHasTheProductsVersion(t *testing.T) {
	t.Parallel()
	kafkatest.Output(t, "helm lint", helm(t, "lint", "--strict", chart, everything))
	if got := find(t, `(?m)^version: (.*)`, read(t, chart+"/Chart.yaml")); got != version(t) {
		t.Errorf("the chart has version %s, and the product %s", got, version(t))
	}
}

func TestTheChartRefusesAMissingImageAndAMisspelledValue(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"replicas=2":                         "set image",
		"image=a,replicaCount=2":             "replicaCount",
		"image=a,serviceMonitor.enable=true": "enable",
	} {
		out, err := helm(t, "template", helmRelease, chart, "--set="+values).CombinedOutput()
		if err == nil || !strings.Contains(string(out), want) {
			t.Errorf("%s: want a refusal with %q, got %v:\n%s", values, want, err, out)
		}
	}
}

func TestAClusterWithoutThePrometheusOperatorGetsNoneOfItsKinds(t *testing.T) {
	t.Parallel()
	if text := kafkatest.Output(t, "helm template", helm(t, "template", helmRelease, chart, "--set=image=a")); strings.Contains(text, "monitoring.coreos.com") {
		t.Errorf("the default values render:\n%s", text)
	}
}

func TestAPodGetsTheExtrasThatItIsGiven(t *testing.T) {
	t.Parallel()
	const hostile = `--allow-source-env=a: {{ b }} #"c`
	engines := render(t, "--set-json=extraArgs=["+strconv.Quote(hostile)+"]",
		"--set=extraEnv[0].name=A,extraVolumes[0].name=more,extraVolumeMounts[0].name=more,podAnnotations.a=b,serviceAccountName=sa",
		"--set=nodeSelector.a=b,tolerations[0].key=a,affinity.a=b,imagePullSecrets[0].name=a").named(t, "StatefulSet", helmRelease)
	pod := engines.container(t)
	if !slices.Contains(pod.Args, hostile) || !slices.Contains(pod.Env, reference{"A"}) || len(pod.Mounts) != 2 || len(engines.Spec.Template.Spec.Volumes) != 2 {
		t.Errorf("the pod is %+v", engines.Spec.Template.Spec)
	}
}

func TestTheMonitorScrapesEachEngineOnceUnderAJobThatTheRulesKnow(t *testing.T) {
	t.Parallel()
	all := render(t, "--set=secretName=settings,serviceMonitor.labels.release=prometheus")
	engines, monitor := all.named(t, "StatefulSet", helmRelease), all.named(t, "ServiceMonitor", helmRelease)
	var selected []string
	for _, o := range all {
		merged := maps.Clone(o.Metadata.Labels)
		if maps.Copy(merged, monitor.Spec.Selector.MatchLabels); o.Kind == "Service" && maps.Equal(merged, o.Metadata.Labels) {
			selected = append(selected, o.Metadata.Name)
		}
	}
	if !slices.Equal(selected, []string{engines.Spec.ServiceName}) || monitor.Metadata.Labels["release"] != "prometheus" {
		t.Errorf("the monitor has the labels %v, and selects the services %q", monitor.Metadata.Labels, selected)
	}
	scrape, secret := monitor.Spec.Endpoints[0], engines.Spec.Template.Spec.Volumes[0].Secret.Name
	if scrape.Scheme != "https" || !slices.Contains(engines.container(t).Ports, port{scrape.Port, apiPort}) ||
		secret != "settings" || scrape.Authorization.Credentials.Name != secret || scrape.TLS.CA.Secret.Name != secret {
		t.Errorf("the monitor scrapes %+v, and the pods mount the secret %q", scrape, secret)
	}
	jobs := find(t, `job=~"(.*?)"`, read(t, "examples/monitoring/alerts.yml"))
	if job := scrape.Relabelings[0]; job.Label != "job" || !regexp.MustCompile("^"+jobs+"$").MatchString(job.Replacement) {
		t.Errorf("the monitor sets %+v, and the rules expect the job %s", job, jobs)
	}
}

func TestTheChartsRulesAreThoseOfTheMonitoringExample(t *testing.T) {
	t.Parallel()
	var want struct{ Groups []ruleGroup }
	must.Succeed(t, yaml.Unmarshal([]byte(read(t, "examples/monitoring/alerts.yml")), &want))
	if diff := cmp.Diff(want.Groups, render(t).named(t, "PrometheusRule", helmRelease).Spec.Groups); diff != "" || len(want.Groups) == 0 {
		t.Errorf("the rules (-want +got):\n%s", diff)
	}
}
