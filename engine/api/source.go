package api

// Source says how to reach a mirror's source cluster.
type Source struct {
	BootstrapServers []string `json:"bootstrapServers"`
}
