package state

import (
	"fmt"
	"strconv"
)

// QuotaHome is the home of every record about client quotas, so that one engine decides for all mirrors.
const QuotaHome Home = "quotas"

// QuotaLedger is at [QuotaHome], named by [Quota.String].
var QuotaLedger = NewTable[QuotaEntry]("quota")

// Quota names one client quota of a user: for all of its clients, for one client ID, or the default for each client ID.
type Quota struct {
	User          string `json:"user"`
	ClientID      string `json:"clientId,omitempty"`
	DefaultClient bool   `json:"defaultClient,omitempty"`
	// Key is Kafka's name for the limit, such as producer_byte_rate.
	Key string `json:"key"`
}

func (q Quota) String() string {
	client := ""
	if q.DefaultClient {
		client = " with the default client ID"
	} else if q.ClientID != "" {
		client = " with client ID " + strconv.Quote(q.ClientID)
	}
	return fmt.Sprintf("%s of user %q%s", q.Key, q.User, client)
}

// QuotaEntry records a quota that a mirror has set on the destination.
type QuotaEntry struct {
	Quota
	MirrorID        string `json:"mirrorId"`
	SourceClusterID string `json:"sourceClusterId"`
	// Value is stored before it is sent, and so is Replaced, the engine's earlier value, which stays if the request is lost.
	Value    float64 `json:"value"`
	Replaced float64 `json:"replaced,omitempty"`
	// Foreign marks a quota that the destination had already, with the source's value. The source's may be a copy of it, as
	// when two clusters mirror each other, so it is not put back once it has been removed.
	Foreign bool `json:"foreign,omitempty"`
}
