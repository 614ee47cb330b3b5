package api

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// DoctorTimeout bounds an engine's checks of one mirror.
const DoctorTimeout = 3 * time.Minute

// Proposal is a mirror that has not been created.
type Proposal struct {
	// Name may be left out. That of an existing mirror is a collision.
	Name string     `json:"name,omitempty"`
	Spec MirrorSpec `json:"spec"`
	// Topics holds names or patterns of the topics to start, beside those that the spec's patterns select.
	Topics []string `json:"topics,omitempty"`
	// SourceClusterID, if given, is the cluster that the bootstrap servers must lead to.
	SourceClusterID string `json:"sourceClusterId,omitempty"`
}

// DoctorReport is what the checks of an existing or a proposed mirror found.
type DoctorReport struct {
	Mirror   string `json:"mirror,omitempty"`
	Proposed bool   `json:"proposed"`
	// Errors and Warnings count the findings of each severity.
	Errors   int `json:"errors"`
	Warnings int `json:"warnings"`
	// AlignmentSeconds estimates how long the topics need to reach their first records. It is absent if unknown.
	AlignmentSeconds *int64 `json:"alignmentSeconds,omitempty"`
	// FailoverPossible says that nothing keeps a stop from completing now. It is absent where there is nothing to stop.
	FailoverPossible *bool `json:"failoverPossible,omitempty"`
	// Findings are in the order of [Checks].
	Findings []Finding `json:"findings"`
}

// Check is the subject of a [Finding].
type Check string

// The checks.
const (
	CheckConnectivity    Check = "connectivity"
	CheckVersions        Check = "versions"
	CheckRights          Check = "rights"
	CheckUsers           Check = "users"
	CheckTopics          Check = "topics"
	CheckCollisions      Check = "collisions"
	CheckConfigs         Check = "configs"
	CheckAlignment       Check = "alignment"
	CheckWriteProtection Check = "write_protection"
	CheckSpecialTopics   Check = "special_topics"
	CheckConsistency     Check = "consistency"
	CheckProblems        Check = "problems"
	CheckFailover        Check = "failover"
)

// Checks lists the checks in the order of a report.
func Checks() []Check {
	return []Check{
		CheckConnectivity, CheckVersions, CheckRights, CheckUsers, CheckTopics, CheckCollisions, CheckConfigs,
		CheckAlignment, CheckWriteProtection, CheckSpecialTopics, CheckConsistency, CheckProblems, CheckFailover,
	}
}

// Severity says what a [Finding] means for the mirror.
type Severity string

// The severities.
const (
	SeverityOK Severity = "ok"
	// SeveritySkipped is a check that another finding kept from running.
	SeveritySkipped Severity = "skipped"
	// SeverityWarning needs attention, but the mirror works.
	SeverityWarning Severity = "warning"
	// SeverityError keeps the mirror, or a part of it, from working.
	SeverityError Severity = "error"
)

// Side is one of a mirror's two clusters.
type Side string

// The sides.
const (
	SideSource      Side = "source"
	SideDestination Side = "destination"
)

// Finding is one result of a check.
type Finding struct {
	Check    Check    `json:"check"`
	Severity Severity `json:"severity"`
	// Cluster is set where the finding concerns only one.
	Cluster Side   `json:"cluster,omitempty"`
	Message string `json:"message"`
	// Grant is set for a missing permission.
	Grant *Grant `json:"grant,omitempty"`
	// ConsistencyGroup is set for applications that need one. Block is the same in Terraform's language.
	ConsistencyGroup *ConsistencyGroup `json:"consistencyGroup,omitempty"`
	Block            string            `json:"block,omitempty"`
}

// Grant is the ACLs that give a missing permission: each of the operations on each of the names.
type Grant struct {
	// Principal is derived from the credentials by Kafka's default rules. It is empty if they do not reveal it.
	Principal string `json:"principal,omitempty"`
	// ResourceType is TOPIC, GROUP, TRANSACTIONAL_ID or CLUSTER, which has no names.
	ResourceType string   `json:"resourceType"`
	Names        []string `json:"names,omitempty"`
	Prefixed     bool     `json:"prefixed,omitempty"`
	// Operations are Kafka's enum names, such as DESCRIBE_CONFIGS.
	Operations []string `json:"operations"`
	// Command is a kafka-acls.sh line, quoted for a shell.
	Command string `json:"command"`
}

// Doctor checks an existing mirror, and changes nothing. It selects topics
// like [Client.Status]. What it finds is in the report, and is not an error.
func (c *Client) Doctor(ctx context.Context, mirror string, topics ...string) (DoctorReport, error) {
	path, err := address{mirror: mirror}.path()
	if err != nil {
		return DoctorReport{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, DoctorTimeout+readTimeout)
	defer cancel()
	return Call[struct{}, DoctorReport](ctx, c, http.MethodGet, path+"/doctor", url.Values{"topic": topics}, nil)
}

// DoctorProposal is [Client.Doctor] for a mirror that has not been created.
func (c *Client) DoctorProposal(ctx context.Context, proposal Proposal) (DoctorReport, error) {
	ctx, cancel := context.WithTimeout(ctx, DoctorTimeout+readTimeout)
	defer cancel()
	return Call[Proposal, DoctorReport](ctx, c, http.MethodPost, "/v1/doctor", Options{DryRun: true}.query(), &proposal)
}
